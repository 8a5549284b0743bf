import { isObject, type JsonObject, shortHash, sortKeys } from '../support/json.ts'
import { quote } from '../support/text.ts'

/** A request, field by field, with each text replaced by its hash: enough to name what changed, and no more. */
export type Fingerprint = Record<string, string | number | boolean | null>

const SHOWN = new Set(['provider', 'model', 'mode', 'promptCache', 'route', 'endpoint'])
const HASH_MARK = 'sha256:'

export function takeFingerprint(request: JsonObject): Fingerprint {
  const fields: [string, Fingerprint[string]][] = []
  const add = (field: string, value: unknown, depth: number) => {
    if (value === undefined) return
    if (value === null || typeof value === 'number' || typeof value === 'boolean') fields.push([field, value])
    else if (typeof value === 'string' && SHOWN.has(field)) fields.push([field, value])
    else if (field === 'messages' && Array.isArray(value))
      for (const [i, turn] of value.entries()) add(`messages[${i}]`, turn, 0)
    // Only the server's own settings are opened up. Deeper keys, such as a schema's, are the user's text.
    else if (isObject(value) && depth > 0 && /^(body|options|body\.options)$/.test(field)) {
      for (const [key, inner] of Object.entries(value)) add(`${field}.${key}`, inner, depth - 1)
    } else fields.push([field, HASH_MARK + shortHash(value)])
  }
  for (const [field, value] of Object.entries(request)) add(field, value, 2)
  return sortKeys(Object.fromEntries(fields))
}

/** One phrase for each field in which two requests differ. */
export function changedFields(was: Fingerprint, is: Fingerprint): string[] {
  const show = (value: Fingerprint[string] | undefined) =>
    value === undefined
      ? 'unset'
      : typeof value !== 'string'
        ? String(value)
        : value.startsWith(HASH_MARK)
          ? 'set'
          : quote(value)
  return Object.keys({ ...was, ...is })
    .filter((field) => was[field] !== is[field])
    .map((field) => {
      const [before, after] = [show(was[field]), show(is[field])]
      return before === after
        ? `${quote(field)} has other content`
        : `${quote(field)} was ${before} and is now ${after}`
    })
}
