import type { ScalarTag } from "yaml";

// kubectl reads YAML 1.2's values, and some of 1.1's: `0400` is octal, `yes` and `off` are booleans, and `<<` merges.
// Dates and times such as `12:30` stay text.

const integer: ScalarTag = {
  tag: "tag:yaml.org,2002:int",
  default: true,
  test: /^[-+]?(0[0-7_]+|0[oO][0-7_]+|0[bB][01_]+|0[xX][\da-fA-F_]+|[1-9][\d_]*)$/,
  resolve(text) {
    const digits = text.replace(/[-+_]/g, "").replace(/^0(?=\d)/, "0o");
    return text.startsWith("-") ? -Number(digits) : Number(digits);
  },
};

const boolean: ScalarTag = {
  tag: "tag:yaml.org,2002:bool",
  default: true,
  test: /^([yY]|[yY]es|YES|[oO]n|ON|[nN]|[nN]o|NO|[oO]ff|OFF)$/,
  resolve: (text) => /^(y|on)/i.test(text),
};

/** The documents of a file that are not empty, with every field that they have. An error quotes none of the text. */
export async function readAsKubectl(text: string): Promise<unknown[]> {
  const { parseAllDocuments } = await import("yaml");
  const documents = parseAllDocuments(text, { merge: true, customTags: (core) => [integer, boolean, ...core] });
  const [error] = documents.flatMap((document) => document.errors);
  if (error) throw new Error(`it is not valid YAML at line ${error.linePos?.[0].line} (${error.code}).`);
  return documents.map((document) => document.toJS()).filter((value) => value !== null);
}
