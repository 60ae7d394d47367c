const ENTITIES: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

/** The raw content of each element of this name. S3's replies never nest an element within its own kind. */
export function elements(xml: string, name: string): string[] {
  return Array.from(xml.matchAll(new RegExp(`<${name}>(.*?)</${name}>`, "gs")), (match) => match[1]);
}

export function textOf(xml: string, name: string): string | undefined {
  const start = xml.indexOf(`<${name}>`);
  if (start < 0) return undefined;
  return xml
    .slice(start + name.length + 2, xml.indexOf(`</${name}>`, start))
    .replace(/&(#?)(\w+);/g, (entity, numeric, code) =>
      numeric ? String.fromCodePoint(Number(code.replace("x", "0x"))) : (ENTITIES[code] ?? entity),
    );
}
