// Outlines over the picture. A click on one removes that face, and one elsewhere adds a face.

import { ARROWS, SIGNS, clamp, place } from "./viewport.js";

const SMALLEST_FACE = 6;
const CLICK_SLACK = 6; // screen pixels that a pointer may slip before it is a drag
const ROUNDING = 0.01; // of a box, on its way through the server

const middle = ({ box: [left, top, width, height] }) => [left + width / 2, top + height / 2];
const onScreen = ({ clientX, clientY }) => [clientX, clientY];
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
  #gesture = null; // the latest press, and what has become of it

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
    layer.addEventListener("pointerup", () => this.#onRelease());
    layer.addEventListener("pointercancel", () => (this.#gesture = null));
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
    const isOther = ({ box }) => box.some((value, at) => Math.abs(value - face.box[at]) > ROUNDING);
    this.#onEdit(this.#faces.filter(isOther));
  }

  #outline(face, index) {
    const button = document.createElement("button");
    button.ariaLabel = `Remove outline ${index + 1}`;
    button.addEventListener("click", ({ detail: clicks }) => {
      // A tap that adds a face ends in a click on its new outline, and a drag may end in one too.
      if (!clicks || (this.#gesture?.target === button && this.#gesture.kind === "click")) {
        this.remove(face);
      }
    });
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

  /** A gesture's `kind` is "click", until it turns out to "mark" a face or to "move" the picture. */
  #onPress(event) {
    if (event.button) return;
    if (!event.isPrimary) {
      this.#gesture = null; // a second finger makes it a pinch
      return;
    }
    const { target, shiftKey } = event;
    const isOnPicture = target !== this.#layer && !this.#outlines.contains(target);
    const marks = isOnPicture && (shiftKey || this.#viewport.isFitted);
    const [screen, from] = [onScreen(event), this.#viewport.at(event)];
    this.#gesture = { kind: "click", isDown: true, target, isOnPicture, marks, screen, from };
    if (isOnPicture) this.#aim(from);
    if (!shiftKey) return;
    target.setPointerCapture(event.pointerId);
    event.stopPropagation(); // or the viewport would follow it
  }

  /** A drag marks a face from corner to corner, or from forehead to chin. */
  #onMove(event) {
    const [gesture, to] = [this.#gesture, this.#viewport.at(event)];
    if (!gesture?.isDown) return this.#aim(to);
    if (distance(gesture.screen, onScreen(event)) >= CLICK_SLACK) {
      gesture.kind = gesture.marks ? "mark" : "move";
    }
    if (gesture.kind !== "mark") return;
    const { from } = gesture;
    const side = Math.max(Math.abs(to[0] - from[0]), Math.abs(to[1] - from[1]));
    this.#aim([(from[0] + to[0]) / 2, (from[1] + to[1]) / 2], side);
  }

  #onRelease() {
    const gesture = this.#gesture;
    if (!gesture?.isDown) return;
    gesture.isDown = false;
    if (gesture.isOnPicture && gesture.kind !== "move") this.#add();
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
