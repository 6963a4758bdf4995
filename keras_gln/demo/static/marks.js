// Outlines over the picture. A click on one removes that face, and one elsewhere adds a face.

import { ARROWS, SIGNS, clamp, place } from "./viewport.js";

const SMALLEST_FACE = 6;
const CLICK_SLACK = 6; // screen pixels that a pointer may slip before it is a drag

const middle = ({ box: [left, top, width, height] }) => [left + width / 2, top + height / 2];
const distance = (from, to) => Math.hypot(to[0] - from[0], to[1] - from[1]);

export class Marks {
  #layer;
  #square; // shows the face that would be added, and is how the keyboard adds it
  #outlines;
  #viewport;
  #onEdit;
  #faces = [];
  #centre;
  #side;
  #pressedAt = null;

  /** `onEdit` is called with all the faces that there should now be. */
  constructor(layer, viewport, onEdit) {
    this.#layer = layer;
    this.#viewport = viewport;
    this.#onEdit = onEdit;
    this.#outlines = layer.querySelector("#outlines");
    this.#square = layer.querySelector("#new-face");
    this.#square.addEventListener("click", () => this.#add());
    this.#square.addEventListener("keydown", (event) => this.#onKey(event));
    layer.addEventListener("pointerdown", (event) => this.#onPress(event));
    layer.addEventListener("pointermove", (event) => this.#onMove(event));
    layer.addEventListener("pointerup", () => this.#pressedAt && this.#add());
    layer.addEventListener("lostpointercapture", () => (this.#pressedAt = null));
  }

  get isOpen() {
    return !this.#layer.hidden;
  }

  open() {
    const [left, top, right, bottom] = this.#viewport.box;
    this.#layer.hidden = false;
    this.#aim([(left + right) / 2, (top + bottom) / 2]);
    this.#square.focus({ preventScroll: true });
  }

  close() {
    this.#layer.hidden = true;
  }

  show(faces) {
    if (faces === this.#faces) return;
    this.#faces = faces;
    const hadFocus = this.#outlines.contains(document.activeElement);
    this.#outlines.replaceChildren(...faces.map((face, index) => this.#outline(face, index)));
    if (hadFocus) this.#square.focus({ preventScroll: true });
  }

  remove(face) {
    this.#onEdit(this.#faces.filter(({ box }) => `${box}` !== `${face.box}`));
  }

  #outline(face, index) {
    const button = document.createElement("button");
    button.ariaLabel = `Remove outline ${index + 1}`;
    button.addEventListener("click", () => this.remove(face));
    return place(button, face.box);
  }

  #add() {
    this.#onEdit([...this.#faces, { box: this.#box }]);
  }

  get #box() {
    return [...this.#centre.map((place) => place - this.#side / 2), this.#side, this.#side];
  }

  /** A missed face is likely to be as large as its nearest neighbour. */
  #likelySide(centre) {
    const away = (face) => distance(centre, middle(face));
    const [nearest] = this.#faces.toSorted((one, other) => away(one) - away(other));
    const [left, top, right, bottom] = this.#viewport.box;
    if (!nearest) return Math.min(right - left, bottom - top) / 4;
    return Math.sqrt(nearest.box[2] * nearest.box[3]);
  }

  #aim([x, y], side = this.#likelySide([x, y])) {
    const [left, top, right, bottom] = this.#viewport.box;
    this.#centre = [clamp(x, left + 1, right - 1), clamp(y, top + 1, bottom - 1)];
    this.#side = Math.max(SMALLEST_FACE, Math.min(side, right - left, bottom - top));
    place(this.#square, this.#box);
  }

  #onPress(event) {
    if (this.#outlines.contains(event.target) || event.target === this.#layer) return;
    if (event.button) return;
    event.target.setPointerCapture(event.pointerId);
    this.#pressedAt = this.#viewport.at(event);
    this.#aim(this.#pressedAt);
  }

  /** A drag goes from corner to corner, or from forehead to chin. */
  #onMove(event) {
    const [from, to] = [this.#pressedAt, this.#viewport.at(event)];
    if (!from) return this.#aim(to);
    const side = Math.max(Math.abs(to[0] - from[0]), Math.abs(to[1] - from[1]));
    if (side * this.#viewport.zoom < CLICK_SLACK) return;
    this.#aim([(from[0] + to[0]) / 2, (from[1] + to[1]) / 2], side);
  }

  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (!(event.key in ARROWS || event.key in SIGNS)) return;
    event.preventDefault();
    const [way, step] = [ARROWS[event.key] ?? [0, 0], this.#side / (event.shiftKey ? 1 : 6)];
    const centre = this.#centre.map((place, axis) => place + way[axis] * step);
    this.#aim(centre, this.#side * 1.15 ** (SIGNS[event.key] ?? 0));
  }
}
