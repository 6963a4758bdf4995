// Which part of a picture is in the stage, and the gestures that change it.

const MOST_MAGNIFIED = 8; // screen pixels to one of the result's
const SMALLEST_FIT = 448; // a tiny result is magnified to this side
const ZOOM_STEP = 1.5;
const PAN_STEP = 60;

export const ARROWS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
export const SIGNS = { "+": 1, "=": 1, "-": -1 };

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** Positions in the picture are in the source's pixels, so a view outlasts a change of scale. */
export class Viewport {
  zoom = 1; // screen pixels to one of the source's
  #centre = [0, 0];
  #picture = { width: 1, height: 1, scale: 1 };
  #isFitted = true;
  #pointers = new Map();
  #stage;
  #onChange;

  constructor(stage, onChange) {
    this.#stage = stage;
    this.#onChange = onChange;
    new ResizeObserver(() => this.#update()).observe(stage);
    stage.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    stage.addEventListener("keydown", (event) => this.#onKey(event));
    stage.addEventListener("pointerdown", (event) => this.#onPress(event));
    stage.addEventListener("pointermove", (event) => this.#onDrag(event));
    stage.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
    stage.addEventListener("dblclick", (event) => {
      if (event.target !== stage) return;
      if (this.#isFitted) this.#zoomAt(Math.max(this.#picture.scale, 2 * this.zoom), event);
      else this.fit();
    });
  }

  get isFitted() {
    return this.#isFitted;
  }

  /** The whole pixels in view, as [left, top, right, bottom]. */
  get box() {
    const [[x, y], { width, height }] = [this.#centre, this.#picture];
    const [across, down] = this.#size.map((length) => length / 2 / this.zoom);
    const starts = [x - across, y - down].map((edge) => Math.max(0, Math.floor(edge)));
    return [
      ...starts,
      Math.min(width, Math.ceil(x + across)),
      Math.min(height, Math.ceil(y + down)),
    ];
  }

  /** The zoom at which all of a picture is in view. */
  fitting({ width, height, scale }) {
    const most = Math.max(scale, SMALLEST_FIT / Math.max(width, height));
    return Math.min(this.#size[0] / width, this.#size[1] / height, most);
  }

  /** Where in the picture a pointer is. */
  at({ clientX, clientY }) {
    const { x, y, width, height } = this.#stage.getBoundingClientRect();
    const offsets = [clientX - x - width / 2, clientY - y - height / 2];
    return offsets.map((offset, axis) => this.#centre[axis] + offset / this.zoom);
  }

  setPicture(picture) {
    this.#picture = picture;
    this.#update();
  }

  fit() {
    this.#zoomTo(0);
  }

  showRealPixels() {
    this.#zoomTo(this.#picture.scale);
  }

  step(sign) {
    this.#zoomTo(this.zoom * ZOOM_STEP ** sign);
  }

  frame([left, top, right, bottom]) {
    const filling = (0.8 * Math.min(...this.#size)) / Math.max(right - left, bottom - top);
    this.#centre = [(left + right) / 2, (top + bottom) / 2];
    this.#zoomTo(Math.min(filling, 3 * this.#picture.scale));
  }

  get #size() {
    return [this.#stage.clientWidth || 1, this.#stage.clientHeight || 1];
  }

  #allowed(zoom) {
    const [fitting, { scale }] = [this.fitting(this.#picture), this.#picture];
    return clamp(zoom, Math.min(fitting, scale), Math.max(fitting, MOST_MAGNIFIED * scale));
  }

  /** Zero fits the picture, and keeps it fitted when the stage or the picture changes. */
  #zoomTo(zoom) {
    const fitting = this.fitting(this.#picture);
    this.zoom = this.#allowed(zoom || fitting);
    this.#isFitted = this.zoom === fitting;
    this.#update();
  }

  /** Keeps what is under the pointer there. */
  #zoomAt(zoom, pointer) {
    const [fixed, ratio] = [this.at(pointer), this.zoom / this.#allowed(zoom)];
    this.#centre = fixed.map((place, axis) => place + (this.#centre[axis] - place) * ratio);
    this.#zoomTo(zoom);
  }

  #pan(shift) {
    this.#centre = this.#centre.map((place, axis) => place + shift[axis] / this.zoom);
    this.#update();
  }

  #update() {
    this.zoom = this.#isFitted ? this.fitting(this.#picture) : this.#allowed(this.zoom);
    const { style, classList } = this.#stage;
    ["width", "height"].forEach((side, axis) => {
      const [length, room] = [this.#picture[side], this.#size[axis]];
      const reach = Math.min(room / this.zoom, length) / 2;
      this.#centre[axis] = clamp(this.#centre[axis], reach, length - reach);
      const start = Math.round(room / 2 - this.#centre[axis] * this.zoom);
      style.setProperty(`--${"xy"[axis]}`, `${start}px`);
      style.setProperty(`--${side}`, `${length * this.zoom}px`);
    });
    style.setProperty("--pixel", `${this.zoom}px`);
    classList.toggle("zoomed", !this.#isFitted);
    this.#onChange();
  }

  #onWheel(event) {
    event.preventDefault();
    const rate = event.ctrlKey ? 0.01 : 0.002; // a pinch on a touchpad comes in small steps
    this.#zoomAt(this.zoom * Math.exp(-rate * clamp(event.deltaY, -150, 150)), event);
  }

  #onKey(event) {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) this.#pan(ARROWS[event.key].map((sign) => sign * PAN_STEP));
    else if (event.key in SIGNS) this.step(SIGNS[event.key]);
    else if (event.key === "0") this.fit();
    else if (event.key === "1") this.showRealPixels();
    else return;
    event.preventDefault();
  }

  #onPress(event) {
    const { target, button, pointerId } = event;
    if (button || !(target === this.#stage || target.closest("#marks"))) return;
    target.setPointerCapture(pointerId);
    this.#pointers.set(pointerId, event);
  }

  /** One pointer moves the picture, and two pinch it. */
  #onDrag(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last) return;
    this.#pointers.set(event.pointerId, event);
    const other = [...this.#pointers.values()].find((each) => each !== event);
    const apart = (from, to) => [to.clientX - from.clientX, to.clientY - from.clientY];
    if (!other) return this.#pan(apart(event, last));
    const [before, now] = [last, event].map((each) => Math.hypot(...apart(each, other)) || 1);
    this.#zoomAt((this.zoom * now) / before, other);
  }
}

/** Lays an element over the [left, top, width, height] of the source. */
export function place(element, box) {
  ["left", "top", "width", "height"].forEach((side, index) => {
    element.style[side] = `calc(${box[index]} * var(--pixel))`;
  });
  return element;
}
