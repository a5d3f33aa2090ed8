// A field for each of a task's options, from the server's own OpenAPI description.

const LONG_TEXTS = ["system"];

function parametersOf(api, path) {
  const resolved = (schema) => (schema.$ref ? api.components.schemas[schema.$ref.split("/").at(-1)] : schema);
  const body = resolved(api.paths[`/${path}`].post.requestBody.content["application/json"].schema);
  return resolved(body.properties.parameters).properties;
}

// Gives a control, a hint at what to type in it, and what turns its text into a value.
function control(name, about) {
  const forms = (about.anyOf ?? [about]).filter((form) => form.type !== "null");
  const has = (type) => forms.some((form) => form.type === type);
  const choices = forms[0].enum ?? (has("boolean") && [true, false]);
  if (choices) {
    const word = (value) => ({ true: "yes", false: "no" })[value] ?? value;
    const usual = about.default === undefined ? "default" : `default (${word(about.default)})`;
    const options = choices.map((value) => element("option", { value: JSON.stringify(value) }, word(value)));
    return [element("select", {}, element("option", { value: "" }, usual), options), "", JSON.parse];
  }
  if (has("object")) return [element("textarea", { spellcheck: false }), " Write it in JSON.", JSON.parse];
  if (has("array")) {
    const lines = (text) => text.split("\n").filter(Boolean);
    const escaped = (text) => lines(text).map((line) => line.replaceAll("\\n", "\n"));
    return name === "stop" ? [element("textarea"), " One a line; \\n is a line break.", escaped] : [element("textarea"), " One a line.", lines];
  }
  if (has("string")) return [element(LONG_TEXTS.includes(name) ? "textarea" : "input"), "", String];
  const { minimum, maximum } = forms[0];
  const number = (text) => {
    const value = Number(text.replace(/,(?!\d{3}$)/, "."));
    if (!(value >= minimum && value <= maximum) || (has("integer") && !Number.isInteger(value))) throw new RangeError();
    return value;
  };
  const range = ` From ${minimum}${maximum < 1e6 ? ` to ${maximum}` : ""}.`;
  return [element("input", { placeholder: about.default ?? "" }), range, number];
}

// Fills the form. Returns a function that reads the options which are set.
function showOptions(options, typed) {
  const fields = options.map(([name, about]) => {
    const [field, hint, parse] = control(name, about);
    Object.assign(field, { name, value: typed[name] ?? "", oninput: () => (typed[name] = field.value) });
    return { name, field, hint, parse, label: element("label", {}, name, field, element("small", {}, about.description + hint)) };
  });
  byId("options").replaceChildren(...fields.map((one) => one.label));
  byId("settings").hidden = !fields.length;
  return () => Object.fromEntries(fields.filter(({ field }) => field.value.trim()).map(({ name, field, hint, parse }) => {
    try {
      return [name, parse(field.value)];
    } catch {
      throw new Mistake(`The option ${name} cannot be “${field.value.slice(0, 40)}”.${hint}`, field);
    }
  }));
}
