import { Highlighted } from "../markdown/Code";
import type { Field } from "../protocol";
import { isPlainEnter, TextBox } from "../ui/TextBox";
import { problemWith, startingText } from "./edits";
import { MARK, revealed } from "./revealed";

const SQL =
  /^\s*(--|select\b|with\s+\w+\s+as\b|insert\s+(into|overwrite)\b|update\s+\S+\s+set\b|delete\s+from\b|merge\s+into\b|(create|drop|alter|truncate)\s+(or|table|view|schema|database)\b)/i;

function languageOf({ name, kind, text }: Field) {
  if (kind === "list" || kind === "dict") return "json";
  if (kind !== "string") return null;
  if (/sql/i.test(name) || SQL.test(text)) return "sql";
  if (/^(code|python|script)$/i.test(name)) return "python";
  if (/^(command|cmd|bash|shell)$/i.test(name)) return "bash";
  return text.includes("\n") ? "" : null;
}

function Value({ field }: { field: Field }) {
  const { text, kind, rest } = field;
  const language = languageOf(field);
  const ellipsis = rest > 0 && "…";
  if (language === null) {
    const isAmbiguous = kind === "string" && /^(\s|$)|\s$|^(-?[\d.]+|true|false|null)$/.test(text);
    return (
      <span class={`value ${kind}`} dir="auto">
        {revealed(isAmbiguous ? `"${text}"` : text)}
        {ellipsis}
      </span>
    );
  }
  // Marks come out first, or the highlighter would split them.
  const pieces = text.split(MARK);
  return (
    <pre class="value" dir="ltr">
      {pieces.map((piece, at) =>
        at % 2 ? (
          <mark>{piece}</mark>
        ) : (
          <Highlighted code={piece} language={pieces.length > 99 ? "" : language} />
        ),
      )}
      {ellipsis}
    </pre>
  );
}

export function Was({ text }: { text: string }) {
  return (
    <span class="was">
      was <del>{revealed(text)}</del>
    </span>
  );
}

export function Fields({ fields }: { fields: Field[] }) {
  if (fields.length === 0) return null;
  return (
    <dl class="fields">
      {fields.map((field) => (
        <div key={field.name}>
          <dt>{revealed(field.name)}</dt>
          <dd>
            <Value field={field} />
            {field.was !== null && <Was text={field.was} />}
          </dd>
        </div>
      ))}
    </dl>
  );
}

interface EditorProps {
  fields: Field[];
  /** The changed fields' texts, by name. */
  edits: Record<string, string>;
  isFixed: boolean;
  onChange(edits: Record<string, string>): void;
}

export function FieldEditor({ fields, edits, isFixed, onChange }: EditorProps) {
  // A map, since an argument may be named "constructor" or "__proto__".
  const texts = new Map(Object.entries(edits));
  return (
    <dl class="fields editing">
      {fields.map((field) => {
        const name = field.source?.name ?? field.name;
        const text = texts.get(name) ?? startingText(field);
        const isChanged = texts.has(name);
        const was = field.was ?? (isChanged ? field.text : null);
        const isOneLine = !text.includes("\n") && field.kind !== "list" && field.kind !== "dict";
        const problem = isChanged && problemWith(field.kind, text);
        return (
          <div key={field.name}>
            <dt>{revealed(field.name)}</dt>
            <dd>
              <TextBox
                class={was !== null ? "input mono changed" : "input mono"}
                aria-label={field.name}
                aria-invalid={!!problem}
                spellcheck={false}
                value={text}
                readOnly={isFixed}
                onChange={(value) => {
                  if (value === startingText(field)) texts.delete(name);
                  else texts.set(name, value);
                  onChange(Object.fromEntries(texts));
                }}
                onKey={(event) => isOneLine && isPlainEnter(event) && event.preventDefault()}
              />
              {problem && (
                <span class="problem" role="alert">
                  {problem}
                </span>
              )}
              {was !== null && <Was text={was} />}
              {/* A text box hides what the card would reveal. */}
              {!isChanged && MARK.test(field.text) && <Value field={field} />}
            </dd>
          </div>
        );
      })}
    </dl>
  );
}
