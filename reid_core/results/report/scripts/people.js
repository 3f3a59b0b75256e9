// The list of people. Its filters are the address, so each can be kept and gone back to.
const STRIP = 8, STOPS = 6;
const KINDS = { person: "People", glimpse: "Glimpses", ignored: "Ignored", all: "Everything" };
const ORDER_NAMES = { earliest: "Earliest first", latest: "Latest first", stay: "Longest stay", tracklets: "Most tracklets", doubt: "Least certain" };

const kindBadge = kind => kind !== "person" && make("span.flag", kind);
const stopsOf = visits => visits.filter((visit, n) => visit.camera !== visits[n - 1]?.camera);

function personRow(person, pictures) {
  const pictured = person.visits.filter(visit => pictures[visit.key]);
  const spread = pictured.filter((_, n) => (n * STRIP) % pictured.length < STRIP);
  const stops = stopsOf(person.visits);
  const sameDay = person.first.slice(0, 11) === person.last.slice(0, 11);
  return make("a.person", { href: `#/person/${person.identity}` },
    make("span.who", make("span", make("b", `Identity ${person.identity}`), " ", kindBadge(person.kind)),
      make("span.quiet", `${counted(person.tracklets, "tracklet")} · ${counted(person.cameras, "camera")}`)),
    Object.keys(pictures).length > 0 && make("span.strip", spread.map(visit => picture(visit, pictures))),
    make("span.route",
      person.first && make("span", `${person.first} to ${sameDay ? timeOfDay(person.last) : person.last}`, make("span.quiet", ` · ${duration(person.stay)}`)),
      make("span.stops", stops.slice(0, STOPS).map(visit => cameraName(visit.camera)), stops.length > STOPS && make("span.quiet", "…"))));
}

function choice(name, options, chosen) {
  return make("select", { name }, options.map(([value, text]) => make("option", { value, selected: value === chosen }, text)));
}

function filterForm(query) {
  const field = (text, control) => make("label", make("span", text), control);
  const time = name => make("input", site.times === "dates"
    ? { name, type: "datetime-local", min: `${site.days[0]}T00:00`, max: `${site.days[1]}T23:59`, value: query[name] ?? "" }
    : { name, placeholder: "h:mm:ss, or seconds", value: query[name] ?? "" });
  const cameras = [...new Set([...site.cameras, ...(query.camera ? [query.camera] : [])])];
  const form = make("form.filters",
    field("Find", make("input", { name: "name", type: "search", value: query.name ?? "", placeholder: "12, t34 or tracklet 56", autocomplete: "off" })),
    field("Seen by", choice("camera", [["", "Any camera"], ...cameras.map(name => [name, cameraLabel(name)])], query.camera)),
    site.times && [field("In view from", time("since")), field("Until", time("until"))],
    field("Show", choice("kind", Object.entries(KINDS), query.kind)),
    field("Order", choice("order", Object.entries(ORDER_NAMES), query.order)));
  form.onsubmit = event => event.preventDefault();
  return form;
}

/** Filters whose times into a recording may be typed as the pages show them. */
function inSeconds(filters) {
  const seconds = text => (/^\d+(:\d*)+$/.test(text) ? `${text.split(":").reduce((sum, part) => 60 * sum + Number(part), 0)}` : text);
  return Object.fromEntries(Object.entries(filters).map(([name, text]) => [name, ["since", "until"].includes(name) ? seconds(text) : text]));
}

function notFound(query) {
  const name = query.name?.trim(), where = live ? "this store" : "this report";
  if (!name) return `Nobody in ${where} passes these filters.`;
  return /^\d+$/.test(name) ? `There is no identity ${name} in ${where}. For your own tracklet id, type "tracklet ${name}".`
    : `Nothing in ${where} is called "${name}".`;
}

async function peoplePage(query) {
  const form = filterForm(query), results = make("div.results");
  let latest;

  async function list(filters) {
    const asked = (latest = ask("people", site.times === "seconds" ? inSeconds(filters) : filters));
    const answer = await asked.catch(error => ({ error }));
    if (asked !== latest) return;
    for (const control of form.elements) control.disabled = Boolean(filters.name) && control.name !== "name";
    if (answer.error || !answer.found) results.replaceChildren(make("p.empty", { role: "status" }, answer.error?.message ?? notFound(filters)));
    else results.replaceChildren(...answer.people.map(person => personRow(person, answer.pictures)), pager("/people", filters, answer.found, PEOPLE_A_PAGE));
  }

  form.oninput = () => {
    const given = [...form.elements].filter(control => control.value && control.selectedIndex !== 0);
    const filters = Object.fromEntries(given.map(control => [control.name, control.value]));
    history.replaceState(null, "", address("/people", filters));
    list(filters);
  };
  await list(query);
  const partial = !live && site.data.people.length < site.data.identities;
  return make("section",
    heading("People", "Find one by identity, key or your own tracklet id, or see who was in view at a camera",
      site.times === "dates" ? ` during a period. Times are in ${site.timezone}.` : site.times ? " during a period." : "."),
    partial && make("p.notice.warning", `This report lists ${number(site.data.people.length)} of ${number(site.data.identities)} identities, the latest. A shorter period, or `, make("code", "reidnet review"), ", has them all."),
    make("div.card.list", form, results));
}
