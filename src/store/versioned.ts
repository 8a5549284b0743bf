import * as v from 'valibot'
import { FORMAT_VERSION } from '../result/types.ts'
import { fail } from '../support/errors.ts'
import { asObject, isObject } from '../support/json.ts'
import { plain, quote } from '../support/text.ts'
import { objectsIn } from './json-values.ts'
import { readText, writeText } from './text-file.ts'

/** A kind of stored file. */
export interface Format<T> {
  /** Its name in errors. */
  noun: string
  schema: v.GenericSchema<unknown, T>
  /** What to do about a damaged one. */
  remedy: string
}

export function refuseNewer(value: unknown, name: string): void {
  const { formatVersion } = asObject(value)
  if (typeof formatVersion === 'number' && formatVersion > FORMAT_VERSION) {
    fail(
      `${name} has formatVersion ${formatVersion}, and this inference-budget reads up to ${FORMAT_VERSION}. Upgrade the package; the file was left as it is.`,
    )
  }
}

export function parseVersioned<T>({ noun, schema, remedy }: Format<T>, value: unknown, name: string): T {
  refuseNewer(value, name)
  if (asObject(value).formatVersion !== FORMAT_VERSION)
    fail(`${name} is not a ${noun}: it has no valid formatVersion. ${remedy}`)
  const parsed = v.safeParse(schema, value, { abortEarly: true })
  if (parsed.success) return parsed.output
  const [issue] = parsed.issues
  const path = v.getDotPath(issue) ?? ''
  if (path === 'kind') fail(`${name} is not a ${noun}. Check the path.`)
  return fail(
    `${name} is a damaged ${noun}: ${quote(path)} is ${issue.input === undefined ? 'missing' : 'not valid'}. ${remedy}`,
  )
}

export function readVersioned<T>(format: Format<T>, path: string): T {
  const name = plain(path)
  const text = readText(path)
  let objects: ReturnType<typeof objectsIn>
  try {
    objects = objectsIn(text, name)
  } catch (error) {
    const cause = String(asObject(error).message).replace(/ (Mend or remove it|Save it again)\.$/, '')
    return fail(`${cause} The ${format.noun} was left as it is. ${format.remedy}`, error)
  }
  if (objects.length !== 1)
    fail(
      `${name} ${objects.length ? 'holds several objects' : 'is empty'}, so it is not a ${format.noun}. ${format.remedy}`,
    )
  return parseVersioned(format, objects[0]?.value, name)
}

/** Indented JSON with each list of plain values on one line, so that a diff shows one read or one sample's gaps a line. */
export function toJson(value: unknown, indent = ''): string {
  const inner = `${indent}  `
  if (Array.isArray(value) && value.some((item) => typeof item === 'object' && item !== null)) {
    return `[\n${value.map((item) => inner + toJson(item, inner)).join(',\n')}\n${indent}]`
  }
  const entries =
    isObject(value) && typeof value.toJSON !== 'function'
      ? Object.entries(value).filter(([, item]) => item !== undefined)
      : []
  if (entries.length === 0) return JSON.stringify(value) ?? 'null'
  return `{\n${entries.map(([key, item]) => `${inner}${JSON.stringify(key)}: ${toJson(item, inner)}`).join(',\n')}\n${indent}}`
}

export const writeJson = (path: string, value: unknown): void => writeText(path, `${toJson(value)}\n`)
