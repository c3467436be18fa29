// The least that a Worker can do on a hit and still send Wireshift's headers and write a line to the log. A PUT gives it
// the body, and the headers as JSON in `response-headers`.

import bare from "./bare-cache.ts";

const headersByUrl = new Map();

export default {
  async fetch(request) {
    const { url } = request;
    const response = await bare.fetch(request);
    if (response.status !== 200) {
      const line = request.headers.get("response-headers");
      headersByUrl.set(url, { line, headers: new Headers(JSON.parse(line)) });
      return response;
    }
    const { line, headers } = headersByUrl.get(url);
    console.log(line);
    return new Response(response.body, { headers, encodeBody: "manual" });
  },
};

export { WarmStore } from "./bare-cache.ts";
