// The requests that the page makes. All go to the server that it came from.

/** The server has deleted an upload to save room, or has been restarted. */
export class GoneError extends Error {}

async function ask(url, options) {
  const response = await fetch(url, options).catch(unreachable);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new (response.status === 410 ? GoneError : Error)(error);
}

function unreachable() {
  throw new Error("the server does not answer; is `gln demo` still running?");
}

/** Resolves to the address of a new, empty upload. */
async function reserve(name, size) {
  const query = new URLSearchParams({ name, size });
  return (await (await ask(`/uploads?${query}`, { method: "POST" })).json()).url;
}

/** Resolves to the upload's `url` and `kind`. */
export async function upload(file, signal) {
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error("it is a folder, or has been moved or changed since it was chosen");
    });
  const url = await reserve(file.name, file.size);
  try {
    return { url, ...(await (await ask(url, { method: "PUT", body: file, signal })).json()) };
  } catch (error) {
    remove({ url });
    throw error;
  }
}

export function remove({ url }) {
  fetch(url, { method: "DELETE", keepalive: true }).catch(() => {}); // it expires anyway
}

/** A ZIP file that grows on the server. It has a `url` once it holds anything. */
export class Archive {
  url = null;
  #reserved = null;

  constructor(name) {
    this.name = name;
  }

  async add(file, name) {
    const url = await (this.#reserved ??= reserve(this.name, 0));
    await ask(`${url}/members?${new URLSearchParams({ file, name })}`, { method: "POST" });
    this.url = url;
  }

  remove() {
    if (this.url) remove(this);
  }
}

/** Runs a job, which is "preview" or "download", until it ends or the signal aborts it. */
export async function run({ url }, job, order, signal, onProgress) {
  const body = JSON.stringify(order);
  const response = await ask(`${url}/${job}`, { method: "POST", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = ""; ;) {
    const { value, done } = await reader.read().catch(unreachable);
    if (done) unreachable();
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    for (const { progress, answer, error } of lines.map((line) => JSON.parse(line))) {
      if (error) throw new Error(error);
      if (answer) return answer;
      onProgress(progress);
    }
  }
}

/**
 * An image for each of a result's layers, by name. They show the `box` of the source, which is
 * [left, top, right, bottom], with `density` pixels to each of the source's or else the real ones.
 */
export function views(result, box, density, loading = "eager") {
  const width = Math.ceil((box[2] - box[0]) * Math.min(density, result.scale));
  const image = (layer) => {
    const src = `${result.folder}/${layer}?box=${box}&width=${width}`;
    return Object.assign(new Image(), { className: layer, alt: "", loading, src });
  };
  return Object.fromEntries(result.layers.map((layer) => [layer, image(layer)]));
}

/** Rejects with the reason if one of those images cannot be shown. */
export async function decoded(images) {
  await Promise.all(Object.values(images).map((image) => image.decode().catch(() => retry(image))));
  return images;
}

/** For an image that failed, which unlike a request does not say why. */
export async function retry(image) {
  const { src } = image;
  await ask(src);
  image.src = src;
  await image.decode().catch(() => {
    throw new Error("the browser could not show its result");
  });
}

/** The sharp layer lies over the faithful one, and the style sheet fades it by the strength. */
export function afterLayers({ after, sharp }) {
  return sharp ? [after, sharp] : [after];
}
