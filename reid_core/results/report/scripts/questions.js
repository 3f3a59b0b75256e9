// Two groups of tracklets side by side, why they may be one person, and the answer.
const TERM_NAMES = { looks: "Looks", time: "Time", position: "Position", prior: "Base rate" };
const LONGEST_BAR = 8; // log-odds
const skipped = [];

function sideOf({ tracklets, visits: [first, ...others] }, pictures, key) {
  return make("div.side",
    make("h3", personLink(first.identity), make("small", counted(tracklets, "tracklet"))),
    make("div.lead", picture(first, pictures) || make("span.picture.blank", "No picture"),
      make("div.others", others.map(visit => picture(visit, pictures)))),
    make("p", cameraName(first.camera), first.from && ` · ${first.from}`, make("span.quiet", ` · ${first.key}`)),
    live && make("span.tools", playButton(first), button("Ignore", () => ignore(first), key)));
}

function why({ probability, terms }) {
  const bar = ([term, name]) => {
    const value = terms[term], width = `${50 * Math.min(Math.abs(value) / LONGEST_BAR, 1)}%`;
    return [make("span", name), make("span.scale", styled(make(value < 0 ? "i.against" : "i"), { width })),
      make(value ? "span.number" : "span.number.quiet", value ? `${value > 0 ? "+" : "−"}${Math.abs(value).toFixed(1)}` : "silent")];
  };
  return make("div.why",
    make("h3", "Why", make("small", `one person: ${percent(probability)}, roughly`)),
    make("div.terms", make("span"), make("span.ends.quiet", make("span", "two people"), make("span", "one person")), make("span"),
      Object.entries(TERM_NAMES).flatMap(bar)),
    make("p.note", "The bars are log-odds, and add up. They compare the two groups as wholes."));
}

function questionCard(question, pictures, ...buttons) {
  const [left, right] = question.sides;
  const doubt = question.doubt === "split" ? "These are two identities. Are they one person?"
    : `These are both identity ${left.visits[0].identity}. Are they really one person?`;
  return make("div.card.question", make("h2", doubt),
    make("div.sides", sideOf(left, pictures, "1"), sideOf(right, pictures, "2"), why(question)),
    buttons.length > 0 && make("div.answers", buttons));
}

function answerButtons(question, then) {
  const [first, second] = question.sides.map(side => side.visits[0].key);
  const said = {
    same: ({ identities }) => ["One person: ", personLink(identities[0]), "."],
    different: ({ identities }) => ["Two people: ", personLink(identities[0]), " and ", personLink(identities[1]), "."],
  };
  const answer = word => () => correct("answer", { word, first, second }, said[word], then);
  return [button("Same person", answer("same"), "S"), button("Different people", answer("different"), "D")];
}

async function questionsPage() {
  const { questions, pictures, open } = await ask("question", { skipped: skipped.slice(-500).join() });
  const lead = ["The likeliest mistakes, starting with those that matter most. ",
    ...(live ? ["Your answer is about the two large pictures."] : ["Answer them in ", make("code", "reidnet review"), "."])];
  const skip = question => button("Skip", () => {
    skipped.push(question.sides.map(side => side.visits[0].key).join("-"));
    show();
  }, "K");
  const tools = question => (live ? [...answerButtons(question), skip(question), make("span.quiet", `${number(open)} in the queue`)] : []);
  return make("section", heading("Questions", ...lead),
    questions.map(question => questionCard(question, pictures, ...tools(question))),
    !questions.length && make("p.card.empty", "There is nothing to ask."));
}

async function comparePage(_, one, other) {
  if (!live) return make("section", heading("Compare", "Identities can be compared in ", make("code", "reidnet review"), "."));
  const { questions: [question], pictures } = await ask("compare", { one, other });
  const toPerson = ({ identities }) => `#/person/${identities[1]}`;
  const [left, right] = question.sides.map(side => side.visits[0].identity);
  return make("section", heading(`Identities ${left} and ${right}`, "Your answer is about the two large pictures."),
    questionCard(question, pictures, ...answerButtons(question, toPerson)));
}
