// Searching with a picture: one person's crop, or a whole frame.
let lastSearch = null; // Kept, so that going back from a match shows the others.

function matchesCard(title, verdict, matches, pictures, cutOut) {
  const words = { "likely match": "Likely match", "no likely match": "No likely match: the nearest are probably other people" };
  const score = match => (match.probability === null ? `distance ${match.distance}` : percent(match.probability));
  return make("div.card.spaced", make("h3", title, make("small", words[verdict] ?? "The nearest; this method has no probabilities")),
    make("div.visits", cutOut, matches.map(match => tile(match.visit, pictures,
      match.visit.identity > 0 && personLink(match.visit.identity), make(match.likely ? "b" : "span.quiet", score(match))))));
}

function cutOut(image, box = [0, 0, image.width, image.height]) {
  const canvas = make("canvas.picture", { width: 128, height: 256 });
  canvas.getContext("2d").drawImage(image, ...box, 0, 0, 128, 256);
  return make("div.visit.query", canvas, make("b", "Your picture"));
}

async function searchWith(file) {
  const answer = await (await request("search", {}, { method: "POST", body: file })).json();
  const image = await createImageBitmap(file).catch(() => null); // The server reads kinds that browsers do not.
  const { people, matches, pictures } = answer;
  if (!people) return [matchesCard("Matches", answer.verdict, matches, pictures, image && cutOut(image))];
  if (!people.length) return [make("p.card.spaced.empty", "Nobody was found in that picture.")];
  return people.map(({ person, box, verdict }) => matchesCard(`Person ${person} of ${people.length}, from the left`, verdict,
    matches.filter(match => match.person === person), pictures, image && cutOut(image, box)));
}

function searchPage() {
  if (!(live && site.footage)) return make("section", heading("Search", "Searching by picture needs ", make("code", "reidnet review"), " and a store that was made from footage."));
  const results = (lastSearch ??= make("div", { role: "status" }));
  const input = make("input", { type: "file", accept: "image/*", onchange: () => search(input.files[0]) });

  async function search(file) {
    if (!file) return;
    results.replaceChildren(make("p.card.spaced.empty", "Searching…"));
    results.replaceChildren(...await searchWith(file).catch(error => [make("p.notice.warning", error.message)]));
  }

  main.ondragover = event => event.preventDefault();
  main.ondrop = main.onpaste = event => {
    event.preventDefault();
    search((event.dataTransfer ?? event.clipboardData).files[0]);
  };
  return make("section", heading("Search", "One person, or a whole frame. The picture stays on this machine and is not kept."),
    make("label.drop", "Drop a picture here, paste one, or choose a file", input), results);
}
