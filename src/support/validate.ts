import * as v from 'valibot'
import { fail } from './errors.ts'
import { isObject } from './json.ts'
import { plain, quote, suggest } from './text.ts'

/** Other tools' names for our options, which a spelling suggestion would not find. */
const SYNONYMS = new Map(
  Object.entries({
    baseURL: 'url',
    baseUrl: 'url',
    host: 'url',
    documents: 'input',
    texts: 'input',
    num_ctx: 'contextLength',
    num_predict: 'maxTokens',
    iterations: 'runs',
    samples: 'runs',
    options: 'body',
    p50: 'median',
    avg: 'mean',
  }),
)

const SECRET_OPTIONS = /(^|\.)(apiKey|headers|url|body|proxy|tls|endpoint)(\.|$)/

export function describeValue(value: unknown): string {
  if (typeof value === 'string') return quote(value)
  if (typeof value === 'function') return 'a function'
  if (Array.isArray(value)) return value.length ? 'a list' : 'an empty list'
  return isObject(value) ? 'an object' : String(value)
}

/** An object schema that rejects an unknown key and suggests the nearest known one. */
export const strict = <T extends v.ObjectEntries>(entries: T) =>
  v.strictObject(entries, (issue) => {
    if (issue.expected === 'Object') return 'must be an object'
    if (issue.expected !== 'never') return 'is required.'
    const key = String(issue.input)
    const synonym = SYNONYMS.get(key)
    return `is not known. ${suggest(synonym && synonym in entries ? synonym : key, Object.keys(entries))}`
  })

/** Makes every entry of an object schema optional. */
export const optionalEntries = <T extends v.ObjectEntries>(entries: T) => v.partial(v.object(entries)).entries

export const choice = <const T extends readonly string[]>(values: T) =>
  v.picklist(values, (issue) => `cannot be ${describeValue(issue.input)}. ${suggest(String(issue.input), values)}`)

export const matching = <T>(expected: string, test: (value: unknown) => boolean) =>
  v.custom<T>(test, `must be ${expected}`)

export const numberWhere = (expected: string, test: (value: number) => boolean) =>
  matching<number>(expected, (value) => typeof value === 'number' && test(value))

export const wholeNumber = (min: number, max = Number.MAX_SAFE_INTEGER) =>
  numberWhere(
    max === Number.MAX_SAFE_INTEGER ? `a whole number of at least ${min}` : `a whole number from ${min} to ${max}`,
    (n) => Number.isInteger(n) && n >= min && n <= max,
  )

export const positive = numberWhere('a number above 0', (n) => n > 0 && Number.isFinite(n))
export const amount = numberWhere('a number of at least 0', (n) => n >= 0 && Number.isFinite(n))
export const text = matching<string>('a non-empty string', (value) => typeof value === 'string' && value.trim() !== '')
export const flag = v.boolean('must be true or false')
export const callback = matching<never>('a function', (value) => typeof value === 'function')

/** Returns the parsed value, or throws. A schema's message with no full stop gets the bad value appended. */
export function validate<S extends v.GenericSchema>(schema: S, input: unknown, where: string): v.InferOutput<S> {
  const parsed = v.safeParse(schema, input)
  if (parsed.success) return parsed.output
  // A misspelt option also leaves a required one missing, and the misspelling is the cause.
  const issue = parsed.issues.find(({ expected }) => expected === 'never') ?? parsed.issues[0]
  const path = v.getDotPath(issue) ?? ''
  const got = SECRET_OPTIONS.test(path) ? '' : `, not ${describeValue(issue.input)}`
  const problem = /[.?]$/.test(issue.message) ? issue.message : `${issue.message}${got}.`
  return fail(`${where}: ${path ? `"${plain(path)}"` : 'the argument'} ${problem}`)
}

/** Throws on extra arguments, which would otherwise be ignored without the user knowing. */
export function refuseExtra(where: string, most: number, args: readonly unknown[]): void {
  const extra = args.slice(most).find((argument) => argument !== undefined)
  if (extra !== undefined)
    fail(
      `${where} takes ${most === 1 ? 'one argument' : `${most} arguments`}, so the next (${describeValue(extra)}) would be ignored. Leave it out, or merge it into the first.`,
    )
}

/** Throws on a field that is `undefined`, which is usually a mistake such as `{ max: LIMITS.typo }`. */
export function refuseUndefined(value: unknown, where: string, path: string[] = []): void {
  for (const [key, inner] of Object.entries(isObject(value) && !('asymmetricMatch' in value) ? value : {})) {
    if (inner === undefined)
      fail(
        `${where}: ${quote([...path, key].join('.'))} is undefined, so it would check nothing. Give it a value, or leave it out.`,
      )
    if (path.length < 3) refuseUndefined(inner, where, [...path, key])
  }
}

/** Returns the single options argument, and throws on a second object. The index that `Array.map` passes is allowed. */
export function onlyOptions<Options>(where: string, [options, next]: readonly [Options, ...unknown[]]): Options {
  if (isObject(next)) refuseExtra(where, 1, [options, next])
  return options
}
