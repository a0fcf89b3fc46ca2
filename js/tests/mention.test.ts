import { expect, test } from "vitest";
import { matching, mentionAt } from "../src/files/mention";

/** The bar is the caret. */
const at = (text: string) => mentionAt(text.replace("|", ""), text.indexOf("|"));

test("a mention is the whole word around the caret", () => {
  expect(at("@|")).toEqual({ typed: "", start: 0, end: 1 });
  expect(at("Why (@or|ders now")).toEqual({ typed: "or", start: 5, end: 13 });
  expect(at("😀\n@売上|")?.typed).toBe("売上");
});

test("an e-mail address is none", () => {
  for (const text of ["kim@|", "kim@or|", "josé@or|", "a+@|", "张三@|", "@df |", "|@df"]) {
    expect(at(text)).toBeNull();
  }
});

test("the exact name comes first", () => {
  const variables = ["DF", "df_old", "old_df", "pdf", "df"].map(
    (name) => ({ name, kind: "table" }) as const,
  );
  expect(matching(variables, "df").map(({ name }) => name)).toEqual([
    "df",
    "DF",
    "df_old",
    "old_df",
  ]);
});
