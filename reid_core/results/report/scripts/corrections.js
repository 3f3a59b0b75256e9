// Giving corrections, taking them back, and the log of them.
const toast = document.getElementById("toast");
const given = []; // This window's corrections, which U undoes from the latest.
let busy = false;

function say(...children) {
  const latest = given.at(-1);
  toast.replaceChildren(make("span", ...children), ...(latest ? [button(`Undo no. ${latest}`, () => undo(latest), "U")] : []),
    make("button", { ariaLabel: "Dismiss", onclick: () => toast.replaceChildren() }, "×"));
}

/** Send an answer and show the result. Until the next page shows, a second key press does nothing. */
async function correct(name, values, describe, nextAddress) {
  if (busy) return;
  busy = true;
  try {
    const result = await post(name, values);
    if (result.number && name !== "undo") given.push(result.number);
    if (nextAddress) history.pushState(null, "", nextAddress(result));
    const words = describe(result);
    await show();
    say(...words);
  } catch (error) {
    say(make("b", "Not recorded. "), error.message);
  } finally {
    busy = false;
  }
}

const ignore = visit => correct("ignore", { key: visit.key }, ({ identities }) => [personLink(identities[0]), " is no longer counted."]);

function undo(entry) {
  if (!busy && given.includes(entry)) given.splice(given.indexOf(entry), 1);
  return correct("undo", { number: entry }, () => [`Correction ${entry} is undone.`]);
}

function correctionsTable(corrections) {
  const said = entry => ({
    same: [keyLink(entry.first), " and ", keyLink(entry.second), " are the same person"],
    different: [keyLink(entry.first), " and ", keyLink(entry.second), " are different people"],
    ignore: ["Ignore ", keyLink(entry.first)],
    undo: [`Undo no. ${entry.undoes}`],
  })[entry.answer];
  const row = entry => make("tr", make("td", String(entry.number)), make(entry.undone_by ? "td.undone" : "td", said(entry)),
    make("td.quiet", make("span.name", entry.author), " · ", make("span.when", entry.time)), make("td.number.wide", number(entry.moved)),
    make("td.number", entry.undone_by ? make("span.quiet", "undone") : live && !entry.undoes && make("span.tools", button("Undo", () => undo(entry.number)))));
  return make("table", make("tr", make("th", "No."), make("th", "Correction"), make("th", "Given by"), make("th.number.wide", "Tracklets moved"), make("th")),
    corrections.map(row));
}

async function correctionsPage(query) {
  const { found, corrections } = await ask("corrections", query);
  return make("section", heading("Corrections", "What people have said, the latest first. Every later run obeys those that are not undone."),
    found ? make("div.card", correctionsTable(corrections), pager("/corrections", query, found, CORRECTIONS_A_PAGE))
      : make("p.card.empty", "There are none yet. ", link("#/questions", "The questions"), " are the place to start."));
}
