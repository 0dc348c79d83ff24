// Calls to the service. Paths are relative, so that a proxy may put it under a prefix.

const KEY = "driftrec-admin-key";
const PATIENCE_MS = 10_000;
export const LIST_LENGTH = 8;
export const PLACEMENT = "driftrec-dashboard";
// With a model named, a look at a user does not expose them to an experiment.
const LOOKING = { model: "default", placement: PLACEMENT };

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const forgetKey = () => sessionStorage.removeItem(KEY);

/** A header holds bytes, so the key is kept as a character for each byte of its UTF-8. */
export const keepKey = (key) =>
  sessionStorage.setItem(KEY, String.fromCharCode(...new TextEncoder().encode(key)));

/** The response, or an error with the service's own message and `status`. */
export async function call(path, options = {}) {
  const headers = { ...options.headers };
  if (hasKey()) headers.Authorization = `Bearer ${sessionStorage.getItem(KEY)}`;
  const signal = options.signal ?? AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(path, { ...options, headers, signal, cache: "no-store" }).catch(
    () => {
      throw new Error("The service does not answer.");
    },
  );
  if (response.ok) return response;
  const { status } = response;
  const body = await response.json().catch(() => null); // a proxy's refusal is not JSON
  throw Object.assign(new Error(body?.error?.message ?? `The answer was HTTP ${status}.`), {
    status,
  });
}

export const get = async (path) => (await call(path)).json();

export async function recommend(question) {
  const body = JSON.stringify({ ...question, n: LIST_LENGTH, explain: true, ...LOOKING });
  return (await call("recommend", { method: "POST", body })).json();
}

/** Each line of an NDJSON response, as it arrives. */
export async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}
