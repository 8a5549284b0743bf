import { asObject, asText, isObject, type JsonObject, shortHash, sortKeys } from '../../support/json.ts'
import { count, quote } from '../../support/text.ts'
import { listTexts } from './prompt-text.ts'

/** A request's fields, with each text replaced by its hash and size. It shows what changed without storing any text. */
export type Fingerprint = Record<string, string | number | boolean | null>

const UNHASHED_FIELDS = new Set(['provider', 'model', 'mode', 'promptCache', 'route', 'endpoint', 'method'])
const HASH_PREFIX = 'sha256:'
const ROLES = /^(system|developer|user|assistant|model|tool)$/

/** Replaces every match of the patterns with one placeholder, in all strings of a value. */
export function normalise(value: unknown, patterns: readonly RegExp[]): unknown {
  const everywhere = patterns.map(({ source, flags }) => new RegExp(source, `${flags.replace(/[gy]/g, '')}g`))
  const blank = (text: string) => everywhere.reduce((sofar, pattern) => sofar.replace(pattern, '\0'), text)
  return JSON.parse(JSON.stringify(value, (_key, inner: unknown) => (typeof inner === 'string' ? blank(inner) : inner)))
}

function describeText(value: unknown, patterns: readonly RegExp[]): string {
  const role = asText(asObject(value).role) ?? ''
  const bytes = Buffer.byteLength(role || typeof value === 'string' ? listTexts(value).join('') : JSON.stringify(value))
  const hash = shortHash(patterns.length > 0 ? normalise(value, patterns) : value)
  return `${HASH_PREFIX}${hash} ${bytes}${ROLES.test(role) ? ` ${role}` : ''}`
}

/** Matches of `patterns` do not count in the hashes. */
export function takeFingerprint(request: JsonObject, patterns: readonly RegExp[] = []): Fingerprint {
  const fields: [string, Fingerprint[string]][] = []
  const add = (field: string, value: unknown, depth: number) => {
    if (value === undefined) return
    if (value === null || typeof value === 'number' || typeof value === 'boolean') fields.push([field, value])
    else if (typeof value === 'string' && UNHASHED_FIELDS.has(field)) fields.push([field, value])
    else if (/^(messages|contents)$/.test(field) && Array.isArray(value))
      for (const [i, turn] of value.entries()) add(`${field}[${i}]`, turn, 0)
    // Only objects of settings are listed key by key. Other keys, such as a schema's, are the user's text.
    else if (isObject(value) && depth > 0 && /^(body|options|body\.options|generationConfig)$/.test(field)) {
      for (const [key, inner] of Object.entries(value)) add(`${field}.${key}`, inner, depth - 1)
    } else fields.push([field, describeText(value, patterns)])
  }
  for (const [field, value] of Object.entries(request)) add(field, value, 2)
  return sortKeys(Object.fromEntries(fields))
}

type Value = Fingerprint[string] | undefined

/** Parses a hashed text. Format 1 stored only the hash, without the size and role. */
function readText(value: Value) {
  if (typeof value !== 'string' || !value.startsWith(HASH_PREFIX)) return undefined
  const [hash, bytes, role] = value.split(' ')
  return { hash, bytes: bytes ? Number(bytes) : undefined, role }
}

const identify = (value: Value) => readText(value)?.hash ?? value

function show(value: Value): string {
  const text = readText(value)
  if (text) return text.bytes === undefined ? 'set' : `set (${count(text.bytes, 'byte')})`
  return typeof value === 'string' ? quote(value) : String(value === undefined ? 'unset' : value)
}

function describeChange(was: Value, is: Value): string {
  const [before, after] = [readText(was), readText(is)]
  if (!before || !after) return `was ${show(was)} and is now ${show(is)}`
  const [from, to = 0] = [before.bytes, after.bytes]
  if (from === undefined) return 'has other content'
  const what = after.role ? `the ${after.role} turn` : 'it'
  if (from === to)
    return `has other content (${what} is still ${count(to, 'byte')}; if a date or an id varies, pass "normalize")`
  const share = from > 0 ? `, ${to > from ? '+' : '-'}${Math.round((100 * Math.abs(to - from)) / from)}%` : ''
  return `has other content (${what} went from ${from} to ${count(to, 'byte')}${share})`
}

/** Describes each field in which the recorded request `was` differs from the current one, in all of its given forms. */
export function changedFields(was: Fingerprint, is: Fingerprint, ...others: Fingerprint[]): string[] {
  return Object.keys({ ...was, ...is })
    .filter((field) => [is, ...others].every((form) => identify(was[field]) !== identify(form[field])))
    .map((field) => `${quote(field)} ${describeChange(was[field], is[field])}`)
}
