// The simplest string and number that a JSON Schema allows.

import { asAmount, asText, type JsonObject } from '../../support/json.ts'
import { onDemand } from '../../support/on-demand.ts'

/** Limits generated strings and arrays, so that a mistake in a schema cannot exhaust memory. */
export const MAX_LENGTH = 10_000

const FORMATS: Record<string, string> = {
  'date-time': '2000-01-01T00:00:00Z',
  date: '2000-01-01',
  time: '00:00:00Z',
  duration: 'P1D',
  email: 'x@x.test',
  hostname: 'x.test',
  uri: 'http://x.test',
  url: 'http://x.test',
  uuid: '00000000-0000-4000-8000-000000000000',
  ipv4: '0.0.0.0',
  ipv6: '::',
  byte: 'eHh4',
  'json-pointer': '/x',
  emoji: '🙂',
}

/** Yields strings that match the pattern, starting with the fewest repetitions. */
function* matchPattern(pattern: string, least: number): Generator<string> {
  const library = onDemand('randexp')
  const maker = new (library.default ?? library)(pattern)
  for (const extra of [0, 1, least - 1, least].filter((n) => n >= 0)) {
    maker.randInt = (from, to) => Math.min(from + extra, to, MAX_LENGTH)
    yield maker.gen()
  }
}

/** `schema.pattern` may be a list of patterns, which must all match. */
export function plainString(schema: JsonObject): string {
  const most = asAmount(schema.maxLength) ?? Infinity
  const least = Math.min(asAmount(schema.minLength) ?? Math.min(1, most), MAX_LENGTH)
  const format = String(schema.format)
  const usual = (Object.hasOwn(FORMATS, format) && FORMATS[format]) || 'x'.repeat(least)
  const patterns = [schema.pattern].flat().flatMap((pattern) => asText(pattern) ?? [])
  if (patterns.length === 0) return usual
  try {
    const tests = patterns.map((pattern) => new RegExp(pattern, /\\p\{/i.test(pattern) ? 'u' : ''))
    const fits = (text: string) => tests.every((test) => test.test(text)) && text.length >= least && text.length <= most
    if (fits(usual)) return usual
    const ofEach = patterns.map((pattern) => [...matchPattern(pattern, least)])
    // One pattern may be for the start and another for the end, with any padding between them.
    const place = (pattern: string) => Number(pattern.endsWith('$')) - Number(pattern.startsWith('^'))
    const join = (at: number) => ofEach.map(([first], i) => (place(patterns[i] ?? '') === at ? first : '')).join('')
    const joined = (join(-1) + join(0)).padEnd(least - join(1).length, 'x') + join(1)
    const matches = ofEach.flat()
    return [...matches, joined, ...matches.map((text) => text.padEnd(least, 'x'))].find(fits) ?? usual
  } catch {
    // The pattern uses another language's regular expression syntax.
    return usual
  }
}

const asNumber = (value: unknown) => (typeof value === 'number' ? value : undefined)

export function plainNumber(schema: JsonObject, isWhole: boolean): number {
  const [above = -Infinity, below = Infinity] = [schema.exclusiveMinimum, schema.exclusiveMaximum].map(asNumber)
  const low = Math.max(asNumber(schema.minimum) ?? -Infinity, above)
  const high = Math.min(asNumber(schema.maximum) ?? Infinity, below)
  const step = asNumber(schema.multipleOf) || 1
  const [up, down] = [Math.ceil(low / step) * step, Math.floor(high / step) * step]
  const fits = (n: number) => n >= low && n <= high && n > above && n < below && (!isWhole || Number.isInteger(n))
  const nearest = low >= 0 ? [up, up + step] : [down, down - step]
  return [0, ...nearest, (low + high) / 2].find(fits) ?? 0
}
