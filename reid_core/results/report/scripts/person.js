// One identity: their stay, their route, and each tracklet, which can be played or split off.
function timeline(visits) {
  const first = visits[0], last = visits.reduce((a, b) => (b.end > a.end ? b : a));
  const span = last.end - first.start || 1, lanes = new Map();
  for (const visit of visits) {
    if (!lanes.has(visit.camera)) lanes.set(visit.camera, [cameraName(visit.camera), make("div.lane")]);
    const place = { left: `${100 * (visit.start - first.start) / span}%`, width: `${100 * (visit.end - visit.start) / span}%` };
    lanes.get(visit.camera)[1].append(styled(tinted(make("i", { title: caption(visit) }), visit.camera), place));
  }
  return make("div.timeline", [...lanes.values()].flat(), make("div.ends.quiet", make("span", first.from), make("span", last.until)));
}

function route(visits) {
  const between = visit => make("span.quiet", visit.gap === null ? "·" : visit.gap < 0.5 ? "→" : `→ ${duration(visit.gap)} →`);
  return make("p.stops", stopsOf(visits).flatMap((visit, n) => [n > 0 && between(visit), cameraName(visit.camera)]));
}

async function play(visit) {
  const status = make("p.note", "Cutting the clip…");
  const dialog = make("dialog", make("h3", `${caption(visit)} · ${visit.key}`, button("Close", () => dialog.close())), status);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  try {
    const src = URL.createObjectURL(await (await request("clip", { key: visit.key })).blob());
    dialog.addEventListener("close", () => URL.revokeObjectURL(src));
    status.replaceWith(make("video", { src, controls: true, autoplay: true, loop: true, muted: true }));
  } catch (error) {
    status.textContent = error.message;
  }
}

const playButton = visit => live && site.footage && button("Play", () => play(visit));

function tile(visit, pictures, ...more) {
  const day = site.times === "dates" && site.days[0] !== site.days[1] && visit.from.includes(" ") && visit.from.split(" ")[0];
  return make("div.visit", { title: `Tracklet ${visit.tracklet}` }, picture(visit, pictures), cameraName(visit.camera), day && make("span", day),
    visit.from && make("span", timeOfDay(visit.from), visit.end - visit.start >= 0.5 && make("span.quiet", ` · ${duration(visit.end - visit.start)}`)), more);
}

function personActions(person, corrections) {
  const other = make("input", { type: "number", min: 1, required: true, placeholder: "Other identity", ariaLabel: "The identity to compare with" });
  const compare = make("form", other, make("button", "Compare"));
  compare.onsubmit = event => {
    event.preventDefault();
    location.hash = `#/compare/${person.identity}/${other.value}`;
  };
  const ignoring = corrections.find(entry => entry.answer === "ignore");
  const deny = () => correct("answer", { word: "different", first: person.visits[0].key, second: person.like }, () => [`It is not ${person.like}.`]);
  return make("div.actions", compare, ignoring ? button("Count again", () => undo(ignoring.number))
    : person.like ? button("Not that thing", deny) : person.kind !== "ignored" && button("Ignore", () => ignore(person.visits[0])));
}

function whyUncounted({ kind, like }, corrections) {
  if (kind === "person") return [];
  if (kind === "glimpse") return ["A glimpse: seen too little to tell from someone else, so not in the head count."];
  if (like) return ["Not in the head count: it has the place and the looks of ", keyLink(like), ", which was ignored."];
  const wasTold = corrections.some(entry => entry.answer === "ignore");
  return [wasTold ? "Ignored, so not in the head count." : "It never moved, so it is taken for a thing and is not in the head count."];
}

async function personPage(query, identity) {
  const { person, successor, corrections, pictures } = await ask("person", { ...query, identity });
  if (!person) {
    return make("section", heading(`Identity ${identity}`, ...(successor
      ? ["It is gone: its tracklets now belong to ", personLink(successor), "."]
      : [`There is no such identity in this ${live ? "store" : "report"}.`])));
  }
  const splitOff = visit => correct("split", { key: visit.key }, ({ identities }) => [`${visit.key} is now `, personLink(identities[0]), "."]);
  const timed = person.visits.filter(visit => visit.from);
  const clocks = [...new Set(timed.map(visit => visit.clock))].map(clock => timed.filter(visit => visit.clock === clock));
  const day = text => (text.includes(" ") ? `, ${text.split(" ")[0]}` : "");
  return make("section",
    make("header", make("div", heading(`Identity ${person.identity}`, ...whyUncounted(person, corrections))), live && personActions(person, corrections)),
    make("div.figures",
      person.first && [figure(timeOfDay(person.first), `first seen${day(person.first)}`), figure(timeOfDay(person.last), `last seen${day(person.last)}`), figure(duration(person.stay), "stay")],
      figure(number(person.tracklets), `${person.tracklets === 1 ? "tracklet" : "tracklets"}, from ${counted(person.cameras, "camera")}`)),
    clocks.map(visits => make("div.card.spaced", make("h3", "Route"), route(visits), timeline(visits))),
    make("div.card.spaced", make("h3", "Tracklets", make("small", "each with the confidence that it belongs here")),
      make("div.visits", person.visits.map(visit => tile(visit, pictures,
        make("span.quiet", `${visit.key} · ${Math.round(100 * visit.confidence)}%`),
        live && make("span.tools", playButton(visit), person.tracklets > 1 && button("Split off", () => splitOff(visit)))))),
      person.tracklets > VISITS_A_PAGE && pager(`/person/${identity}`, query, person.tracklets, VISITS_A_PAGE)),
    corrections.length > 0 && make("div.card.spaced", make("h3", "Corrections"), correctionsTable(corrections)));
}
