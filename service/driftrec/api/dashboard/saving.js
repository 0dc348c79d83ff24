// Saves a race's report as the files that `replay --report` and `replay --json` write.

import { html } from "./dom.js";
import { call } from "./service.js";

function download(text, logName, suffix) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  html("a", { href, download: `${logName.replace(/\.\w+$/, "")}-replay.${suffix}` }).click();
  URL.revokeObjectURL(href);
}

export const saveJson = (report, logName) => download(JSON.stringify(report), logName, "json");

export async function saveHtml(report, logName) {
  const parts = {
    name: html("p", {}, logName).innerHTML,
    report: JSON.stringify(report).replaceAll("<", "\\u003c"), // or a name could end the script
  };
  const blank = await (await call("static/blank-report")).text();
  const page = blank.replace(/{{(name|report)}}/g, (_, part) => parts[part]);
  download(page, logName, "html");
}
