// Each face before and after.

import { afterLayers, retry, views } from "./api.js";

const LARGEST_SIDE = 160; // of one on the screen

/** Fills the list. `onRemove` is null if faces cannot be removed; `onLost` is as in `Comparison`. */
export function showCloseUps(list, result, onLook, onRemove, onLost) {
  const focused = [...list.children].findIndex((card) => card.contains(document.activeElement));
  const card = (face, index) => closeUp(result, face, index + 1, onLook, onRemove, onLost);
  list.replaceChildren(...(result?.faces ?? []).map(card));
  if (focused < 0) return;
  const nearest = list.children[focused] ?? list.lastElementChild;
  (nearest?.querySelector(".pair") ?? list.parentElement.querySelector("h2")).focus();
}

function closeUp(result, face, number, onLook, onRemove, onLost) {
  const card = document.querySelector("#close-up").content.firstElementChild.cloneNode(true);
  const [pair, caption, remove] = card.children;
  const [left, top, right, bottom] = face.closeUp;
  const density = (LARGEST_SIDE * devicePixelRatio) / Math.max(right - left, bottom - top);
  const images = views(result, face.closeUp, density, "lazy");
  for (const image of Object.values(images)) {
    const onError = () => retry(image).catch((error) => onLost(result, error));
    image.addEventListener("error", onError, { once: true });
  }
  pair.querySelector(".before").append(images.before);
  pair.querySelector(".after").append(...afterLayers(images));
  pair.style.setProperty("--turn", `${90 * Math.round(face.angle / 90)}deg`); // to be upright
  pair.ariaLabel = `Zoom to face ${number}`;
  pair.addEventListener("click", () => onLook(face));
  caption.textContent = describe(face);
  caption.classList.toggle("doubtful", face.isDoubtful);
  remove.ariaLabel = `Remove face ${number}`;
  remove.hidden = !onRemove;
  remove.addEventListener("click", () => onRemove(face));
  return card;
}

function describe({ model, resolution, isDoubtful }) {
  if (!model) return "Left as it is";
  return `From ${Math.round(resolution)} pixels${isDoubtful ? ", so largely a guess" : ""}`;
}
