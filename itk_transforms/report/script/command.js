// The table of the clicked pairs as a file, and the command that applies it.

import { all, byId } from "./elements.js";
import { mapped } from "./vectors.js";
import { SIDES } from "./viewer.js";

const IS_WINDOWS = navigator.userAgent.includes("Windows");

/** A CSV file in each image's own coordinates, which `--points` reads. */
export function tableOf(pairs, cameras) {
  const cells = (each) => SIDES.flatMap((side) => each(side, cameras[side].image.table));
  const header = ["label", ...cells((side, { columns }) => columns.map((c) => `${side}_${c}`))];
  const rows = pairs.map((pair) => [
    pair.name,
    ...cells((side, { matrix }) =>
      mapped(matrix, pair[side]).map((x) => Number(x.toPrecision(10))),
    ),
  ]);
  const text = [header, ...rows].map((row) => `${row.join(",")}\n`).join("");
  return { text, name: `clicks-${checksum(text)}.csv` };
}

/**
 * A browser saves a second "clicks.csv" under another name, and the command would then read the
 * first. So other pairs get another name, from their FNV-1a hash.
 */
function checksum(text) {
  let hash = 0x811c9dc5;
  for (const letter of text) hash = Math.imul(hash ^ letter.charCodeAt(0), 0x01000193);
  return (hash >>> 8).toString(16).padStart(6, "0");
}

/** Fill in the paths that follow from where this page lies. It stores none of them. */
export function suggestPaths({ initial }) {
  const { protocol, host, pathname } = location;
  let folder = "";
  if (protocol === "file:") {
    const path = decodeURIComponent(pathname).replace(/[^/]*$/, "");
    folder = host ? `//${host}${path}` : path.replace(/^\/(?=[A-Za-z]:\/)/, "");
  }
  const [transform] = all("#pairs [name=initial]");
  if (initial && transform) transform.value ||= folder + initial;
  all("#pairs [name=output]")[0].value ||= folder + (transform ? "corrected" : "registered");
}

/** `command` is the `Command` of correcting.py. A blank that is still empty shows in capitals. */
export function commandLine(command, tableName) {
  const entered = (name) => all(`#pairs [name="${name}"]`).map((input) => unquoted(input.value));
  const paths = (name, blank) => entered(name).map((path) => path.replace(/^-/, "./-") || blank);
  const words = ["gpwarp", "register", ...paths("fixed", "FIXED"), ...paths("moving", "MOVING")];
  if (!byId("afresh")?.checked) {
    for (const path of paths("initial", "TRANSFORM")) words.push("--initial", path);
    words.push(...command.with_initial);
  }
  const folder = paths("downloads", "")[0].replace(/(?<=[^/\\])$/, "/");
  words.push("--points", folder + tableName, ...command.words);
  for (const flag of command.withheld) words.push(flag, entered(flag)[0] || "NAME");
  if (byId("refine").checked) words.push("--refine");
  return [...words, "-o", ...paths("output", "RESULTS")].map(quoted).join(" ");
}

/** File managers copy a path with quotation marks around it. */
const unquoted = (text) => text.trim().replace(/^(["'])(.*)\1$/, "$2");

/** One word for the shell. On Windows, what cmd cannot quote is quoted for PowerShell. */
function quoted(word) {
  if (/^[\w./:=+-]+$/.test(word)) return word;
  if (IS_WINDOWS) {
    const path = word.replace(/\\$/, "/");
    return /[$`%"“”„]/.test(path) ? `'${path.replace(/['‘’‚‛]/g, "$&$&")}'` : `"${path}"`;
  }
  if (word.startsWith("~/")) return `~/${quoted(word.slice(2))}`;
  return `'${word.replaceAll("'", "'\\''")}'`;
}
