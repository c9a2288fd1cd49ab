// Calls to the server. The token stays in this tab, and goes only in a header.

export const session = {
  get token() {
    return sessionStorage.getItem("token");
  },
  set token(token) {
    if (token) sessionStorage.setItem("token", token);
    else sessionStorage.removeItem("token");
  },
  /** Whom the token stands for, once that is known. */
  caller: null,
};

/** `path` is a list of segments. A failure is thrown with the server's `code` and details. */
async function call(method, path, query, body) {
  const url = `../${path.map(encodeURIComponent).join("/")}?${new URLSearchParams(query)}`;
  const response = await fetch(url, { method, headers: { authorization: `Bearer ${session.token}` }, body: JSON.stringify(body) });
  const answer = await (response.headers.get("content-type")?.includes("json") ? response.json() : response.text());
  if (!response.ok) throw Object.assign(new Error(`The server answered ${response.status}.`), answer.error);
  return answer;
}

export const get = (path, query = {}) => call("GET", path, query);
export const post = (path, body = {}, query = {}) => call("POST", path, query, body);

/** A change that the registry may ask to have confirmed. It answers null if the user declines. */
export async function change(name, verb, body) {
  try {
    return await post(["skills", name, verb], body);
  } catch (error) {
    if (!["in_use", "regression", "conflict"].includes(error.code)) throw error;
    return confirm(`${error.message}\n\nGo ahead?`) ? post(["skills", name, verb], body, { confirm: true }) : null;
  }
}
