// Reads a request's settings, and judges changes to them, by the table in settings-table.ts.

import { asObject, isObject, type JsonObject, shortHash, sortKeys } from '../../support/json.ts'
import { clip, toSnakeCase } from '../../support/text.ts'
import { withoutSecrets } from '../privacy/secrets.ts'
import { listParts, listTools } from './request-content.ts'
import {
  listPaidTools,
  NEUTRAL_FIELDS,
  PAID_TOOL_ROW,
  PROMPT_FIELDS,
  SETTING_GROUPS,
  SETTINGS,
  type SettingRow,
  type SettingSource,
  STEADY_SETTINGS,
} from './settings-table.ts'

export { RELOADING_SETTINGS, STEADY_SETTINGS } from './settings-table.ts'

type SettingValue = string | number | boolean

/** A request's settings by name. Only known numbers and words are readable. Any other value is a hash. */
export type CostSettings = Record<string, SettingValue>

interface SettingChange {
  name: string
  /** For example, `reasoning.effort low → high`. */
  text: string
  direction: 'worse' | 'better' | 'unknown'
}

const HASH_PREFIX = 'sha256:'
const hash = (value: unknown) => HASH_PREFIX + shortHash(value)

const ROWS = new Map(SETTINGS.map((row) => [row.name, row]))
const KNOWN_PATHS = new Set(SETTINGS.flatMap(({ name, paths }) => paths ?? name))

const findRow = (name: string) => (name.startsWith(`${PAID_TOOL_ROW.name} `) ? PAID_TOOL_ROW : ROWS.get(name))

function listFields(object: JsonObject, prefix = ''): [string, unknown][] {
  return Object.entries(object).flatMap(([key, value]) => {
    const path = prefix + toSnakeCase(key)
    if (value === null || value === undefined) return []
    return isObject(value) && SETTING_GROUPS.test(path) ? listFields(value, `${path}.`) : [[path, value]]
  })
}

function costOf({ levels = {}, cost }: SettingRow, value: unknown): number {
  const word = String(value)
  return Object.hasOwn(levels, word) ? (levels[word] as number) : (cost?.(value) ?? Number.NaN)
}

function readRow(row: SettingRow, source: SettingSource): SettingValue | undefined {
  const atPath = (row.paths ?? [row.name]).map((path) => source.fields.get(path)).find((value) => value !== undefined)
  const given = row.read ? row.read(source, atPath) : atPath
  if (given === undefined) return undefined
  if (STEADY_SETTINGS.includes(row.name) || typeof given === 'object') return hash(given)
  if (typeof given === 'number' || typeof given === 'boolean') return given
  const word = String(given).toLowerCase()
  return Number.isNaN(costOf(row, word)) ? hash(given) : word
}

function readRows(source: SettingSource): CostSettings {
  const entries = SETTINGS.map((row) => [row.name, readRow(row, source)])
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined))
}

/** The settings that a cache rule can name. A setting that equals its default is left out, like an absent one. */
export function readPrefixSettings(model: string | null, body: JsonObject): JsonObject {
  const source = { model: model?.toLowerCase() ?? '', fields: new Map(listFields(body)), body, tools: [], parts: [] }
  const given = Object.entries(readRows(source)).filter(([name, value]) => {
    const row = findRow(name) as SettingRow
    return name === 'num_ctx' || costOf(row, value) !== costOf(row, resolveAbsent(row, source.model, false))
  })
  const toolChoice = asObject(body.tool_choice).type ?? body.tool_choice ?? 'auto'
  return {
    ...Object.fromEntries(given),
    tool_choice: toolChoice === 'auto' ? undefined : hash(body.tool_choice),
    cached_content: hash(source.fields.get('cached_content')),
  }
}

/** `headers` have lower-case names. */
export function readCostSettings(
  model: string | null,
  body: JsonObject,
  headers: Record<string, string> = {},
): CostSettings {
  const fields = listFields(withoutSecrets(body))
  const source: SettingSource = {
    model: model?.toLowerCase() ?? '',
    fields: new Map([...fields, ...Object.entries(headers).map(([name, value]) => [`header ${name}`, value] as const)]),
    body,
    tools: listTools(body.tools),
    parts: listParts([body.system, body.messages, body.input, body.contents]),
  }
  const unknown = fields.filter(
    ([path]) => !KNOWN_PATHS.has(path) && !PROMPT_FIELDS.test(path) && !NEUTRAL_FIELDS.test(path),
  )
  return sortKeys({
    ...Object.fromEntries(unknown.map(([path, value]) => [clip(path, 64), hash(value)])),
    ...Object.fromEntries(listPaidTools(source).map(([name]) => [`${PAID_TOOL_ROW.name} ${clip(name, 64)}`, true])),
    ...readRows(source),
  })
}

const resolveAbsent = ({ absent }: SettingRow, model: string | null, isDropped: boolean): unknown =>
  typeof absent === 'function' ? absent(model?.toLowerCase() ?? '', isDropped) : absent

const show = (value: SettingValue | undefined) =>
  value === undefined ? 'unset' : String(value).startsWith(HASH_PREFIX) ? 'set' : String(value)

function describeChange(name: string, was: SettingValue | undefined, is: SettingValue | undefined): string {
  const row = findRow(name)
  if (row === PAID_TOOL_ROW) return `${name} is ${is ? 'added' : 'removed'}`
  const change = show(was) === show(is) ? 'changed' : `${show(was)} → ${show(is)}`
  return `${name} ${change}${row?.why ? ` (${row.why})` : ''}`
}

/** Every setting that differs, and whether that makes the call dearer or slower. */
export function compareSettings(
  before: CostSettings,
  after: CostSettings,
  models: { before: string | null; after: string | null },
): SettingChange[] {
  const [old, current] = [new Map(Object.entries(before)), new Map(Object.entries(after))]
  return [...new Set([...old.keys(), ...current.keys()])].flatMap((name): SettingChange | [] => {
    const [was, is, row] = [old.get(name), current.get(name), findRow(name)]
    if (was === is) return []
    const text = describeChange(name, was, is)
    if (!row) return { name, text, direction: 'unknown' }
    const values = [was ?? resolveAbsent(row, models.before, false), is ?? resolveAbsent(row, models.after, true)]
    const [from = 0, to = 0] = values.map((value) => costOf(row, value))
    if (values.includes(undefined) || from === to) return []
    if (Number.isNaN(from) || Number.isNaN(to)) return { name, text, direction: 'unknown' }
    return { name, text, direction: to > from || row.isFixed ? 'worse' : 'better' }
  })
}

/** Merges the settings of several calls into the dearest value of each, whatever the order of the calls. */
export function dearestSettings(calls: readonly CostSettings[], model: string | null): CostSettings {
  const names = [...new Set(calls.flatMap(Object.keys))]
  const entries = names.map((name) => {
    const row = findRow(name)
    const rank = (value: unknown) => {
      const cost = row ? costOf(row, value ?? resolveAbsent(row, model, true)) : Number.NaN
      return !Number.isNaN(cost) ? cost : value === undefined ? -Infinity : Infinity
    }
    // The first sort is by text, so that ties always end the same way. It puts `undefined` last.
    const values = [...new Set(calls.map((settings) => settings[name]))].sort()
    return [name, values.reduce((dearest, value) => (rank(value) > rank(dearest) ? value : dearest))]
  })
  return sortKeys(Object.fromEntries(entries.filter(([, value]) => value !== undefined)))
}
