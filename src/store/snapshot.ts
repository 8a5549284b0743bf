import { existsSync } from 'node:fs'
import * as v from 'valibot'
import { withoutSecrets } from '../protocol/privacy/secrets.ts'
import { isObject, type JsonObject, withoutUndefined } from '../support/json.ts'
import { type Format, readVersioned } from './files/versioned.ts'
import { writeJson } from './files/write-json.ts'
import { number, texts } from './schemas.ts'

const requestFields = {
  provider: v.optional(v.string()),
  model: v.string(),
  ...v.entriesFromList(['endpoint', 'query'], v.optional(v.string())),
  input: v.optional(v.union([v.string(), texts])),
  system: v.optional(v.string()),
  prompt: v.optional(v.union([v.string(), texts])),
  messages: v.optional(v.array(v.unknown())),
  maxTokens: v.optional(number),
  contextLength: v.optional(number),
  temperature: v.nullish(number),
  seed: v.nullish(number),
  body: v.optional(v.custom<JsonObject>(isObject)),
}

/** The only options that a request snapshot can set. It can never supply an address, a header or a key. */
export const SNAPSHOT_OPTIONS = Object.keys(requestFields)

const format: Format<{ request: JsonObject }> = {
  noun: 'request snapshot',
  version: 1,
  schema: v.looseObject({ kind: v.literal('request-snapshot'), request: v.looseObject(requestFields) }),
  remedy: 'Restore it from version control, or delete it to have it written again.',
}

/** Pass options with their defaults applied, so that a later change of default cannot change what the file means. */
export function pickSnapshot(options: JsonObject): JsonObject {
  const picked = withoutUndefined(Object.fromEntries(SNAPSHOT_OPTIONS.map((option) => [option, options[option]])))
  const body = isObject(picked.body) ? withoutSecrets(picked.body) : {}
  return withoutUndefined({ ...picked, body: Object.keys(body).length > 0 ? body : undefined })
}

const readFile = (path: string) => (existsSync(path) ? readVersioned(format, path) : undefined)

export function readSnapshot(path: string): JsonObject | undefined {
  const file = readFile(path)
  return file && pickSnapshot(file.request)
}

export const writeSnapshot = (path: string, request: JsonObject): void =>
  writeJson(path, { formatVersion: format.version, kind: 'request-snapshot', ...readFile(path), request })
