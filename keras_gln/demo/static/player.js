// Plays a video or an animation over the comparison's still frame, with both sides in step.

const MOST_LAG_SECONDS = 0.5;

export class Player {
  #sides;
  #media = [];
  #original = null;

  constructor(sides) {
    this.#sides = sides;
  }

  /** Resolves to false if the browser cannot play the result. It may manage without the original. */
  async play(file, resultUrl, isVideo) {
    this.stop();
    this.#original = URL.createObjectURL(file);
    const media = [this.#original, resultUrl].map(isVideo ? video : image);
    this.#media = media;
    const [hasBefore, hasAfter] = await Promise.all(media.map(isPlayable));
    if (media !== this.#media) return true;
    if (!hasAfter) return false;
    const [before, after] = media;
    this.#sides[0].classList.toggle("unplayable", !hasBefore);
    if (hasBefore) this.#sides[0].append(before);
    this.#sides[1].append(after);
    if (isVideo) playTogether(after, hasBefore ? before : null);
    return true;
  }

  stop() {
    for (const each of this.#media) each.remove();
    this.#media = [];
    this.#sides[0].classList.remove("unplayable");
    URL.revokeObjectURL(this.#original);
  }
}

function video(src) {
  const options = { className: "moving", muted: true, loop: true, playsInline: true };
  return Object.assign(document.createElement("video"), options, { preload: "auto", src });
}

function image(src) {
  return Object.assign(new Image(), { className: "moving", alt: "", src });
}

function isPlayable(element) {
  return new Promise((resolve) => {
    element.onload = element.onloadeddata = () => resolve(element.videoWidth !== 0);
    element.onerror = () => resolve(false);
  });
}

function playTogether(leader, follower) {
  for (const each of [leader, follower]) each?.play().catch(() => {}); // it was stopped first
  leader.addEventListener("timeupdate", () => {
    if (!follower) return;
    const lag = leader.currentTime - follower.currentTime;
    // A jump stalls it, so a small gap is closed by a change of pace.
    if (Math.abs(lag) > MOST_LAG_SECONDS) follower.currentTime = leader.currentTime;
    else follower.playbackRate = 1 + lag;
  });
}
