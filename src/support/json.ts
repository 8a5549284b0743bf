import { createHash } from 'node:crypto'
import { RecentResults } from './recent-results.ts'

export type JsonObject = Record<string, unknown>

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

export const asObject = (value: unknown): JsonObject => (isObject(value) ? value : {})

export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : [])

export const asText = (value: unknown): string | null => (typeof value === 'string' && value !== '' ? value : null)

/** Reads a count or duration from a server. A negative or absurdly large value counts as not measured. */
export const asAmount = (value: unknown): number | null =>
  typeof value === 'number' && value >= 0 && value < 1e18 ? value : null

/** The parsed value, or `undefined` when the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** Objects merge key by key; anything else in `extra` replaces what was there. */
export function deepMerge(base: JsonObject, extra: JsonObject): JsonObject {
  const merged = new Map(Object.entries(base))
  for (const [key, value] of Object.entries(extra)) {
    const old = merged.get(key)
    merged.set(key, isObject(old) && isObject(value) ? deepMerge(old, value) : value)
  }
  return Object.fromEntries(merged)
}

export const withoutUndefined = <T extends object>(object: T): T =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as T

export const sortKeys = <T>(object: Record<string, T>): Record<string, T> =>
  Object.fromEntries(Object.entries(object).sort(([a], [b]) => (a < b ? -1 : 1)))

/** JSON with sorted keys, so that equal values give equal text. */
export const canonical = (value: unknown): string =>
  JSON.stringify(value ?? null, (_key, inner: unknown) => (isObject(inner) ? sortKeys(inner) : inner))

const hashes = new RecentResults<string>()

export function shortHash(value: unknown): string {
  const hash = () => createHash('sha256').update(canonical(value)).digest('hex').slice(0, 12)
  // A step's key is a list of texts that ends with its system prompt.
  const last = Array.isArray(value) && value.at(-1)
  return typeof last === 'string' && last.length > 1000
    ? hashes.get(canonical(asList(value).slice(0, -1)) + last, hash)
    : hash()
}

export function isJson(value: unknown): boolean {
  try {
    return JSON.stringify(value) !== undefined
  } catch {
    return false
  }
}
