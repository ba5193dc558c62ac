// The part of the page that lists the clicked pairs, saves them, and shows the command.

import { commandLine, suggestPaths, tableOf } from "./command.js";
import { byId, element } from "./elements.js";
import { SIDES } from "./viewer.js";

export function connectCorrecting(viewer, pairs) {
  const command = JSON.parse(byId("command").dataset.command);
  const table = () => tableOf(pairs.complete, viewer.cameras);
  let saved = "";

  function showCommand() {
    const { name } = table();
    byId("command").textContent = commandLine(command, name);
    byId("saved").textContent = name === saved ? `Saved as ${name}.` : "Not saved yet.";
    byId("copied").textContent = "";
  }

  function showPairs() {
    byId("adding").setAttribute("aria-pressed", pairs.isAdding);
    byId("viewer").dataset.awaited = pairs.awaited?.side ?? (pairs.isAdding ? "fixed" : "");
    byId("pairs").hidden = byId("onwards").hidden = !pairs.complete.length;
    byId("undo").hidden = !pairs.deleted.length;
    const rows = pairs.complete.map((pair) => rowOf(pair, viewer, pairs));
    document.querySelector("#pairs tbody").replaceChildren(...rows);
    showCommand();
  }

  suggestPaths(command);
  pairs.addEventListener("change", showPairs);
  byId("pairs").addEventListener("input", showCommand);
  byId("adding").addEventListener("click", () => {
    pairs.setAdding(!pairs.isAdding);
    if (pairs.isAdding) byId("fixed").focus({ preventScroll: true });
  });
  byId("undo").addEventListener("click", () => pairs.restore());
  byId("save").addEventListener("click", () => {
    const { text, name } = table();
    const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    element("a", { href, download: name }).click();
    saved = name;
    showCommand();
  });
  byId("copy").addEventListener("click", async () => {
    getSelection().selectAllChildren(byId("command"));
    try {
      await navigator.clipboard.writeText(byId("command").textContent);
      byId("copied").textContent = "Copied.";
    } catch {
      byId("copied").textContent = "The command is selected: press Ctrl+C.";
    }
  });
  pairs.setAdding(!viewer.warp);
}

function rowOf(pair, viewer, pairs) {
  const button = (text, ariaLabel, onclick) => element("button", { ariaLabel, onclick }, text);
  const visit = () => {
    pairs.cancel();
    viewer.visit(pair);
    byId("viewer").scrollIntoView();
    byId("fixed").focus({ preventScroll: true });
  };
  const places = SIDES.map((side) => [
    `${viewer.cameras[side].image.spelled(pair[side])} `,
    button("Move", `Move ${pair.name} in the ${side} image`, () => {
      visit();
      pairs.awaitPoint(pair, side);
    }),
  ]);
  const remove = button("Delete", `Delete ${pair.name}`, () => {
    pairs.remove(pair);
    byId("undo").focus({ preventScroll: true });
  });
  const cells = [[button(pair.name, `Show ${pair.name}`, visit)], ...places, [remove]];
  return element("tr", {}, ...cells.map((content) => element("td", {}, ...content)));
}
