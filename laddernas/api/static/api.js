// Requests. Those of a page that has been left never answer, so pages need not check for that.

export class Refusal extends Error {
  /** Status 0: the server did not answer. */
  constructor(status, detail) {
    super(detail ?? (status ? `The server answered ${status}.` : "The server cannot be reached."));
    this.status = status;
  }

  get passing() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

let controller = new AbortController();

/** The stay on one page. Its signal is aborted when the user leaves. */
export const visit = {
  get signal() {
    return controller.signal;
  },
  end() {
    controller.abort();
    controller = new AbortController();
  },
};

/** `body` is a form or a JSON value. XHR, since fetch cannot tell how far an upload is. */
export function send(method, url, body, { headers = {}, progress } = {}) {
  const { signal } = visit;
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = "json";
    request.timeout = method === "GET" ? 120_000 : 0;
    if (body && !(body instanceof FormData)) {
      [body, headers] = [JSON.stringify(body), { ...headers, "Content-Type": "application/json" }];
    }
    for (const header of Object.entries(headers)) request.setRequestHeader(...header);
    if (progress) request.upload.onprogress = (event) => progress(event.loaded / event.total);
    request.onloadend = () => {
      const { status, response } = request;
      if (signal.aborted) return;
      if (status >= 200 && status < 300) resolve(response);
      else if (status === 401 && url !== "v1/session") dispatchEvent(new Event("unauthorized"));
      else reject(new Refusal(status, response?.detail));
    };
    request.send(body);
  });
}

export const get = (url, query = {}) => send("GET", withQuery(url, query));

export function withQuery(url, query) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  return text.size ? `${url}?${text}` : url;
}

/** For `catch`: a refusal goes to `show`, and any other error is a bug and stays loud. */
export const refused = (show) => (error) => {
  if (!(error instanceof Refusal)) throw error;
  show(error);
};
