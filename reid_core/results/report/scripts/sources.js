// Where the pages get their values: from the server, or in a report from the file itself.
const PEOPLE_A_PAGE = 20, VISITS_A_PAGE = 200, CORRECTIONS_A_PAGE = 200;

async function request(name, query = {}, options = {}) {
  const token = new URLSearchParams(location.search).get("token");
  const response = await fetch(`api/${name}?${new URLSearchParams({ ...query, token })}`, options)
    .catch(() => { throw new Error("The app has stopped. Start reidnet review again, and open the address that it prints."); });
  if (response.ok) return response;
  const text = await response.text();
  throw new Error(text.startsWith("{") ? JSON.parse(text).error : text);
}

const get = async (name, query) => (await request(name, query)).json();

async function post(name, values) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(values) };
  return (await request(name, {}, options)).json();
}

/** The same answers as the server's `Session` and `Directory` give, from a report's own data. */
function embeddedSource({ people, questions, corrections, pictures }) {
  const firstPage = { html: main.innerHTML, current: true };
  const ORDERS = { earliest: ["arrival", 1], latest: ["arrival", -1], stay: ["stay", -1], tracklets: ["tracklets", -1], doubt: ["confidence", 1] };

  function named(name) {
    const identity = name.match(/^(?:identity\s*|#)?(\d+)$/i), ownId = name.replace(/^tracklet\s+/i, "");
    if (identity) return people.filter(person => person.identity === Number(identity[1]));
    const fits = /^t\d+$/i.test(name) ? visit => visit.key === name.toLowerCase() : visit => visit.tracklet === ownId;
    return people.filter(person => person.visits.some(fits));
  }

  function wasSeen(visit, { camera, since, until }) {
    if (camera && visit.camera !== camera) return false;
    if (!since && !until) return true;
    if (site.times === "seconds") return visit.start !== null && visit.end >= (since || -Infinity) && visit.start < (until || Infinity);
    // The site's own date and time, as text, which sorts as the times do.
    const text = time => `${time.replace("T", " ")}:00`.slice(0, 19);
    return visit.from.includes(" ") && (!since || visit.until >= text(since)) && (!until || visit.from < text(until));
  }

  return {
    overview: () => firstPage,
    people({ name = "", kind = "person", order = "earliest", skip = 0, ...seen }) {
      const [column, sign] = ORDERS[order] ?? ORDERS.earliest;
      const found = name.trim() ? named(name.trim())
        : people.filter(person => ["all", person.kind].includes(kind) && person.visits.some(visit => wasSeen(visit, seen)));
      found.sort((a, b) => (a[column] === null) - (b[column] === null) || sign * (a[column] - b[column]));
      return { found: found.length, people: found.slice(Number(skip)).slice(0, PEOPLE_A_PAGE), pictures };
    },
    person({ identity, skip = 0 }) {
      const person = people.find(each => each.identity === Number(identity));
      if (!person) return { person };
      const keys = new Set(person.visits.map(visit => visit.key));
      const about = corrections.filter(entry => !entry.undoes && !entry.undone_by && (keys.has(entry.first) || keys.has(entry.second)));
      return { person: { ...person, visits: person.visits.slice(Number(skip)).slice(0, VISITS_A_PAGE) }, corrections: about, pictures };
    },
    question: () => ({ questions, pictures }),
    corrections: ({ skip = 0 }) => ({ found: corrections.length, corrections: corrections.slice(Number(skip)).slice(0, CORRECTIONS_A_PAGE) }),
  };
}

const embedded = site.data && embeddedSource(site.data);
const ask = async (name, query = {}) => (live ? get(name, query) : embedded[name](query));
