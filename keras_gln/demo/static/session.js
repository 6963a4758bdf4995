// The user's files, and the jobs that bring each one up to date with the settings.

import * as api from "./api.js";

/** One file. An "order" is the settings, together with the file's own faces. */
class Item {
  upload = null;
  faces = null; // the only ones to redraw, once the user has added or removed any
  result = null; // the latest, which stays in view while another is made
  outcome = null; // of the latest job: its order, and any `error` or `isCancelled`
  job = null; // under way
  download = null; // the order to save it with, until that is done

  constructor(file) {
    this.file = file;
  }

  get isClip() {
    return this.upload !== null && this.upload.kind !== "still";
  }

  /** Whether a preview made for this order also suits these settings. */
  suits(order, { scale, fast, strength }) {
    const isAlike = order.scale === scale && order.fast === fast && order.faces === this.faces;
    return isAlike && (!this.isClip || order.strength === strength);
  }
}

export class Session {
  items = [];
  selected = null;
  #settings;
  #onChange;
  #save;

  /** `save` is called with the address and the name of each finished download. */
  constructor(settings, onChange, save) {
    this.#settings = settings;
    this.#onChange = onChange;
    this.#save = save;
  }

  /** One of "working", "waiting", "cancelled", "failed" and "done". */
  stateOf(item) {
    if (item.job) return "working";
    if (this.#isStale(item)) return "waiting";
    if (item.outcome.isCancelled) return "cancelled";
    return item.outcome.error ? "failed" : "done";
  }

  /** These files take the place of any others. */
  open(files) {
    for (const item of this.items) {
      this.#stop(item);
      if (item.upload) api.remove(item.upload);
    }
    this.items = [...files].map((file) => new Item(file));
    this.select(this.items[0] ?? null);
  }

  select(item) {
    this.selected = item;
    this.#advance();
  }

  configure(settings) {
    this.#settings = settings;
    this.#advance();
  }

  /** Null goes back to the faces that were found. */
  setFaces(faces) {
    this.selected.faces = faces;
    this.#advance();
  }

  download(items) {
    for (const item of items) item.download = this.#order(item);
    this.#advance();
  }

  cancel() {
    for (const item of this.items) {
      this.#stop(item);
      item.download = null;
      if (this.#isStale(item)) item.outcome = { order: this.#order(item), isCancelled: true };
    }
    this.#advance();
  }

  retry() {
    for (const item of this.items) {
      if (item === this.selected || item.outcome?.isCancelled) item.outcome = null;
    }
    this.#advance();
  }

  /** A result could not be fetched. One that is gone is made again. */
  lose(result, error) {
    const item = this.items.find((each) => each.result === result);
    if (!item || this.stateOf(item) !== "done") return;
    item.outcome = error instanceof api.GoneError ? null : { ...item.outcome, error };
    this.#advance();
  }

  #order(item) {
    return { ...this.#settings, faces: item.faces };
  }

  #isStale(item) {
    return !item.outcome || !item.suits(item.outcome.order, this.#settings);
  }

  /** Files take turns, but the one in view does not wait for a long job behind it. */
  #advance() {
    for (const item of this.items) {
      const { name, order } = item.job ?? {};
      if (name === "preview" && !item.suits(order, this.#settings)) this.#stop(item);
    }
    const isDue = (item) => !item.job && (this.#isStale(item) || item.download);
    const running = this.items.filter((item) => item.job).length;
    const candidates = [running < 2 && this.selected, ...(running ? [] : this.items)];
    const next = candidates.find((item) => item && isDue(item));
    if (next) this.#start(next);
    this.#onChange();
  }

  #stop(item) {
    item.job?.controller.abort();
    item.job = null;
  }

  async #start(item) {
    const name = this.#isStale(item) ? "preview" : "download";
    const order = name === "preview" ? this.#order(item) : item.download;
    const job = { name, order, progress: 0, controller: new AbortController() };
    item.job = job;
    const { answer, error } = await this.#ask(item, job).then(
      (answer) => ({ answer }),
      (error) => ({ error }),
    );
    if (item.job !== job) return;
    item.job = null;
    if (error) {
      Object.assign(item, { outcome: { order: this.#order(item), error }, download: null });
    } else if (name === "preview") {
      Object.assign(item, { outcome: { order }, result: answer });
    } else {
      item.download = null;
      this.#save(answer.file, resultName(item, order, answer));
    }
    this.#advance();
  }

  async #ask(item, job) {
    const { signal } = job.controller;
    const run = () =>
      api.run(item.upload, job.name, job.order, signal, (progress) => {
        job.progress = progress;
        this.#onChange();
      });
    try {
      if (item.upload) return await run();
    } catch (error) {
      if (!(error instanceof api.GoneError)) throw error;
    }
    item.upload = await api.upload(item.file, signal);
    return run();
  }
}

function resultName({ file }, { scale }, answer) {
  const suffix = /\.[^.]*$/;
  return `${file.name.replace(suffix, "")}-x${scale}${answer.file.match(suffix)[0]}`;
}
