import * as AST from "effect/SchemaAST";
import { NULL, type Scalar, type Type } from "./types.ts";

const KEYWORDS: Partial<Record<AST.AST["_tag"], Scalar>> = {
  StringKeyword: "string",
  NumberKeyword: "whole",
  BigIntKeyword: "int64",
  BooleanKeyword: "boolean",
};

function typeOf(ast: AST.AST): Type {
  if (ast._tag === "TypeLiteral" && ast.indexSignatures.length === 0) {
    return { kind: "struct", fields: ast.propertySignatures.map(({ name, type }) => [String(name), typeOf(type)]) };
  }
  if (ast._tag === "TupleType" && ast.elements.length === 0 && ast.rest.length === 1) {
    return { kind: "list", item: typeOf(ast.rest[0].type) };
  }
  if (ast._tag === "Union") {
    const types = ast.types.map(typeOf).filter((type) => type.kind !== "null");
    return types.length === 1 ? types[0] : NULL;
  }
  return { kind: KEYWORDS[ast._tag] ?? "null" };
}

/** What an Effect Schema says of its encoded form. Whatever it leaves open is inferred from the records. */
export function typeOfEffectSchema(schema: object): Type {
  const isEffect = Symbol.for("effect/Schema") in schema && "ast" in schema;
  return isEffect ? typeOf(AST.encodedAST(schema.ast as AST.AST)) : NULL;
}
