// Ties the controls to the session, and draws the session's state.

import { showCloseUps } from "./closeups.js";
import { Comparison } from "./comparison.js";
import { watchInputs } from "./inputs.js";
import { Marks } from "./marks.js";
import { Player } from "./player.js";
import { Session } from "./session.js";

const HINTS = {
  still: "Drag to compare with plain bicubic. Scroll or pinch to zoom.",
  editing:
    "Click a missed face, or drag from its forehead to its chin. Click an outline to remove it. " +
    "Once zoomed in, a drag moves the picture, and with Shift it marks a face. " +
    "Arrows, + and − move the square, and Enter adds it.",
  video: "Drag to compare. The download keeps any sound.",
  animation: "Drag to compare.",
  pages: "This is one of its pages. The download has them all.",
  unplayable:
    "This browser cannot play the result, so this is one frame. The download has them all.",
};

const $ = (selector) => document.querySelector(selector);
const onClick = (selector, act) => $(selector).addEventListener("click", act);

/** For a button that hides itself, and so must hand the keyboard's focus to another. */
function onVanishingClick(selector, act, heir) {
  onClick(selector, () => {
    act();
    $(heir).focus({ preventScroll: true });
  });
}

const form = $("#settings");
const session = new Session(settings(), draw, (href, download) => {
  Object.assign(document.createElement("a"), { href, download }).click();
});
const onLost = (result, error) => session.lose(result, error);
const comparison = new Comparison($("#stage"), onLost);
const marks = new Marks($("#marks"), comparison.viewport, (faces) => session.setFaces(faces));
const player = new Player(comparison.sides);
const shown = { items: null, item: null, result: null, isPlaying: false, isPlayable: true };

function settings() {
  const { scale, fast, strength, format } = form.elements;
  return {
    scale: +scale.value,
    fast: fast.checked,
    strength: +strength.value,
    format: format.value,
  };
}

function draw() {
  const item = session.selected;
  document.body.classList.toggle("empty", !item);
  if (item !== shown.item) {
    comparison.clear();
    marks.close();
  }
  if (item !== shown.item || item?.result !== shown.result) showResult(item);
  drawFiles();
  write($("#unsaved"), session.unsaved.join("\n"));
  if (!item) return;
  const state = session.stateOf(item);
  $("#work").dataset.state = state;
  $("#work").classList.toggle("blank", !item.result);
  drawNotices(item, state);
  drawFaces(item);
  drawControls(item, state);
}

function showResult(item) {
  const result = item?.result;
  Object.assign(shown, { item, result, isPlayable: true });
  const look = (face) => {
    setPlaying(false);
    comparison.lookAt(face.closeUp);
    draw();
  };
  const remove = result && isEditable(item) ? (face) => marks.remove(face) : null;
  showCloseUps($("#close-ups"), result, look, remove, onLost);
  if (result) comparison.show(result);
  setPlaying(isMoving(item) && !matchMedia("(prefers-reduced-motion)").matches);
}

const isEditable = (item) => !item.isClip && !item.result.isOneHead;
const isMoving = (item) =>
  Boolean(item?.result) && ["video", "animation"].includes(item.upload.kind);

async function setPlaying(isPlaying) {
  const { file, result, upload } = shown.item ?? {};
  shown.isPlaying = isPlaying;
  if (!isPlaying) return player.stop();
  if (await player.play(file, result.file, upload.kind === "video")) return;
  shown.isPlaying = shown.isPlayable = false;
  draw();
}

function drawFiles() {
  const { items, selected } = session;
  if (items !== shown.items) $("#files").replaceChildren(...items.map(fileButton));
  shown.items = items;
  $("#files").hidden = $("#download-all").hidden = items.length < 2;
  items.forEach((item, index) => {
    const [button, state] = [$("#files").children[index], session.stateOf(item)];
    button.ariaCurrent = item === selected;
    button.dataset.state = state;
    write(button.querySelector("small"), item.job ? percent(item.job.progress) : state);
  });
}

function fileButton(item) {
  const button = $("#file").content.firstElementChild.cloneNode(true);
  button.querySelector(".name").textContent = item.file.name;
  button.addEventListener("click", () => session.select(item));
  return button;
}

function drawNotices({ file, job, outcome }, state) {
  const busy = job ?? session.jobs[0];
  $("#working").hidden = !busy || ["failed", "cancelled"].includes(state);
  $("#stopped").hidden = state !== "cancelled";
  $("#error").hidden = state !== "failed";
  if (state === "failed") {
    write($("#error strong"), `${file.name} could not be upscaled`);
    write(
      $("#error span"),
      outcome.error.message.replace(/^./, (first) => first.toUpperCase()),
    );
  }
  if (!busy) return;
  const activity = !job ? "Another file" : job.name === "preview" ? "Upscaling" : "Saving";
  write($("#activity"), `${activity} ${percent(busy.progress)}`);
  // Sending a file and finding its faces report no progress, so until then the bar only moves.
  if (busy.progress) $("#working progress").value = busy.progress;
  else $("#working progress").removeAttribute("value");
}

function drawFaces(item) {
  if (!item.result) return;
  const { faces, isOneHead } = item.result;
  const count = `${faces.length || "No"} face${faces.length === 1 ? "" : "s"}`;
  const where = item.isClip && faces.length ? " in one frame" : "";
  write($("#face-count"), isOneHead ? "Taken as one cropped head" : count + where);
  marks.show(item.faces ?? faces);
  $("#edit-faces").hidden = !isEditable(item);
  $("#edit-faces").ariaPressed = marks.isOpen;
  $("#reset-faces").hidden = !item.faces;
}

function drawControls(item, state) {
  const { file, result, upload } = item;
  const kind = marks.isOpen ? "editing" : shown.isPlayable ? upload?.kind : "unplayable";
  write($("#hint"), HINTS[kind] ?? "");
  $("#play").hidden = !isMoving(item) || !shown.isPlayable;
  write($("#play"), shown.isPlaying ? "Show a still" : "Play");
  // Unlike `disabled`, this lets the button keep the keyboard's focus while it saves.
  $("#download").ariaDisabled = state !== "done";
  form.elements.format.hidden = item.isClip;
  const size = result?.size.join("×");
  const isReady = state === "done" || item.job?.name === "download";
  write($("#summary"), isReady ? `${file.name} at ${size}` : "");
}

function drawStrength() {
  document.body.style.setProperty("--strength", settings().strength);
  $("#strength-shown").textContent = settings().strength.toFixed(2);
}

function setEditing(isEditing) {
  if (isEditing) marks.open();
  else marks.close();
  draw();
}

/** A screen reader would announce even the same words again. */
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const percent = (share) => (share ? `${Math.floor(100 * share)}%` : "…");

watchInputs((files) => {
  session.open(files);
  scrollTo(0, 0);
});
form.addEventListener("input", drawStrength);
form.addEventListener("change", () => session.configure(settings()));
onClick("#download", () => {
  if (session.stateOf(session.selected) === "done") session.download(session.selected);
});
onClick("#download-all", () => session.downloadAll());
onVanishingClick("#clear", () => session.open([]), "#choose");
onVanishingClick("#cancel", () => session.cancel(), "#stage");
onVanishingClick("#stopped .retry", () => session.retry(), "#stage");
onVanishingClick("#error .retry", () => session.retry(), "#stage");
onClick("#edit-faces", () => setEditing(!marks.isOpen));
onVanishingClick("#reset-faces", () => session.setFaces(null), "#edit-faces");
onClick("#fit", () => comparison.viewport.fit());
onClick("#real-pixels", () => comparison.viewport.showRealPixels());
onClick("#zoom-in", () => comparison.viewport.step(1));
onClick("#zoom-out", () => comparison.viewport.step(-1));
onClick("#play", () => {
  setPlaying(!shown.isPlaying);
  draw();
});
addEventListener("keydown", ({ key }) => {
  if (key !== "Escape" || !marks.isOpen) return;
  setEditing(false);
  $("#edit-faces").focus();
});
addEventListener("pagehide", () => {
  session.cancel();
  session.open([]);
});
drawStrength();
