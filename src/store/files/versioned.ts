import * as v from 'valibot'
import { fail, messageOf } from '../../support/errors.ts'
import { asObject, type JsonObject } from '../../support/json.ts'
import { plain, quote } from '../../support/text.ts'
import { type Located, objectsInFile } from './json-values.ts'
import { MAX_FILE_BYTES, readBytes } from './text-file.ts'

/** A kind of stored file. Each kind has its own version numbers. */
export interface Format<T> {
  /** What error messages call the file. */
  noun: string
  /** The version that is written, and that `schema` describes. */
  version: number
  /** For each earlier version, a function that converts a file to the next version. Its input is not validated yet. */
  migrations?: Record<number, (old: JsonObject) => JsonObject>
  /** Use loose objects, so that fields added by a later release are kept. */
  schema: v.GenericSchema<unknown, T>
  /** The advice in the error message for a damaged file. */
  remedy: string
}

export function refuseNewer({ version }: Format<unknown>, value: unknown, name: string): void {
  const { formatVersion } = asObject(value)
  if (typeof formatVersion === 'number' && formatVersion > version) {
    fail(
      `${name} has formatVersion ${formatVersion}, and this inference-budget reads up to ${version}. Upgrade the package; the file was left as it is.`,
    )
  }
}

function migrate(format: Format<unknown>, stored: JsonObject): JsonObject {
  const from = stored.formatVersion
  const step = typeof from === 'number' && format.migrations?.[from]
  return step ? migrate(format, { ...step(stored), formatVersion: from + 1 }) : stored
}

/** Migrates a stored value to the current version, and validates it. */
export function parseVersioned<T>(format: Format<T>, value: unknown, name: string): T {
  const { noun, version, schema, remedy } = format
  refuseNewer(format, value, name)
  const current = migrate(format, asObject(value))
  if (current.formatVersion !== version) fail(`${name} is not a ${noun}: it has no valid formatVersion. ${remedy}`)
  const parsed = v.safeParse(schema, current, { abortEarly: true })
  if (parsed.success) return parsed.output
  const [issue] = parsed.issues
  const path = v.getDotPath(issue) ?? ''
  if (path === 'kind') fail(`${name} is not a ${noun}. Check the path.`)
  return fail(
    `${name} is a damaged ${noun}: ${quote(path)} is ${issue.input === undefined ? 'missing' : 'not valid'}. ${remedy}`,
  )
}

export const HAS_CONFLICT = 'has merge-conflict markers'

/** Parses the single JSON object in a file's content, without migrating or validating it. */
export function parseStored({ noun, remedy }: Format<unknown>, content: Buffer | string, name: string): unknown {
  let objects: Located[]
  try {
    objects = objectsInFile(typeof content === 'string' ? Buffer.from(content) : content, name)
  } catch (error) {
    if (content.includes('<<<<<<< ')) fail(`${name} ${HAS_CONFLICT}. ${remedy}`, error)
    const cause = messageOf(error).replace(/ (Mend or remove it|Save it again)\.$/, '')
    return fail(`${cause} The ${noun} was left as it is. ${remedy}`, error)
  }
  if (objects.length !== 1)
    fail(`${name} ${objects.length ? 'holds several objects' : 'is empty'}, so it is not a ${noun}. ${remedy}`)
  return objects[0]?.value
}

export const readStored = (format: Format<unknown>, path: string): unknown =>
  parseStored(format, readBytes(path, MAX_FILE_BYTES), plain(path))

export const readVersioned = <T>(format: Format<T>, path: string): T =>
  parseVersioned(format, readStored(format, path), plain(path))
