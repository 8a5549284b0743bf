import { existsSync } from 'node:fs'
import * as v from 'valibot'
import type { CallSummary } from '../result/call-summary.ts'
import type { CallShape } from '../result/shape.ts'
import type { Extent } from '../stats/extent.ts'
import { fail } from '../support/errors.ts'
import { asList, asObject, isObject, type JsonObject } from '../support/json.ts'
import { plain } from '../support/text.ts'
import { callSummary, foldSummary, unfoldSummary } from './call-summary.ts'
import { withFileLock } from './files/shared-file.ts'
import { readText } from './files/text-file.ts'
import { type Format, parseStored, parseVersioned } from './files/versioned.ts'
import { writeJson } from './files/write-json.ts'
import { amount, callShape, openName } from './schemas.ts'

export interface CallSnapshotKey {
  name: string
  /** Real and fake servers have separate snapshots, because prompts that quote an earlier answer differ. */
  server: 'real' | 'fake'
}

/** An entry of format 1 is a shape. It stays one, even in a file of format 2, until its test is updated. */
export type CallSnapshot = CallSnapshotKey & (CallSummary | CallShape)

export const isSummary = <T extends CallSummary | CallShape>(entry: T): entry is T & CallSummary => 'inputs' in entry

/** A number, or its range as `[min, max]`. The median is not stored, since it would change at every update. */
const extent = v.pipe(
  v.union([amount, v.strictTuple([amount, amount])]),
  v.transform((stored): Extent => {
    const [min, max] = typeof stored === 'number' ? [stored, stored] : stored
    return { min, median: (min + max) / 2, max }
  }),
  v.check(({ min, max }) => min <= max),
)

function writeExtent(_key: string, value: unknown): unknown {
  if (!isObject(value) || !('median' in value && 'min' in value)) return value
  return value.min === value.max ? value.min : [value.min, value.max]
}

const keyEntries = { name: v.string(), server: openName<CallSnapshotKey['server']>() }
const shapeEntry = v.looseObject({ ...keyEntries, ...callShape(extent).entries })
const summaryEntry = v.pipe(
  v.unknown(),
  v.transform((stored) => unfoldSummary(asObject(stored))),
  v.looseObject({ ...keyEntries, ...callSummary(extent).entries }),
)

const format: Format<{ snapshots: CallSnapshot[] }> = {
  noun: 'call snapshot',
  version: 2,
  migrations: { 1: (file) => file },
  remedy: 'Restore it from version control, or delete it to have it written again.',
  schema: v.looseObject({
    kind: v.literal('call-snapshot'),
    snapshots: v.array(v.lazy((entry) => ('inputs' in asObject(entry) ? summaryEntry : shapeEntry))),
  }),
}

const identify = ({ name, server }: CallSnapshotKey) => JSON.stringify([name, server])

/** A conflict as git writes it: our lines, perhaps the common ancestor's, and their lines. */
const CONFLICT = /^<{7}(?: .*)?\r?\n([\s\S]*?)(?:^\|{7}(?: .*)?\r?\n[\s\S]*?)?^={7}\r?\n([\s\S]*?)^>{7}(?: .*)?\r?$/gm

/** The file's own fields, and each entry with the JSON that it was read from. */
function parseFile(text: string, name: string, mendsConflicts: boolean) {
  const hasConflict = /^<{7}/m.test(text)
  if (hasConflict && !mendsConflicts)
    fail(`${name} has merge-conflict markers. Run its tests with -u or INFERENCE_BUDGET_UPDATE=1 to mend it.`)
  const entries = new Map<string, [CallSnapshot, unknown]>()
  let fields: JsonObject = {}
  // Where both sides have an entry, ours is kept until its test is updated.
  for (const side of hasConflict ? [text.replace(CONFLICT, '$2'), text.replace(CONFLICT, '$1')] : [text]) {
    fields = asObject(parseStored(format, side, name))
    for (const [i, entry] of parseVersioned(format, fields, name).snapshots.entries())
      entries.set(identify(entry), [entry, asList(fields.snapshots)[i]])
  }
  return { fields, hasConflict, entries: new Map(entries.values()) }
}

const EMPTY = '{ "formatVersion": 2, "kind": "call-snapshot", "snapshots": [] }'

const readFile = (path: string, mendsConflicts: boolean) =>
  parseFile(existsSync(path) ? readText(path) : EMPTY, plain(path), mendsConflicts)

export const parseCallSnapshots = (text: string, name: string): CallSnapshot[] => [
  ...parseFile(text, name, false).entries.keys(),
]

export const readCallSnapshots = (path: string): CallSnapshot[] => [...readFile(path, false).entries.keys()]

function toJson(entry: CallSnapshot): unknown {
  const stored = JSON.parse(JSON.stringify(entry, writeExtent))
  const { name, server } = entry
  // Only a real model's answers vary, so only there does the number of runs matter.
  return isSummary(entry) ? { name, server, ...foldSummary(stored, server === 'real') } : stored
}

/** Rewrites the file from what it holds once this writer has its lock. Entries that `change` keeps stay as they are. */
export const updateCallSnapshots = (path: string, change: (entries: CallSnapshot[]) => CallSnapshot[]): Promise<void> =>
  withFileLock(path, () => {
    const { fields, entries } = readFile(path, true)
    const changed = change([...entries.keys()]).toSorted((a, b) => (identify(a) < identify(b) ? -1 : 1))
    // Earlier releases can go on reading a file that has only entries of format 1.
    const formatVersion = changed.length === 0 || changed.some(isSummary) ? format.version : 1
    writeJson(path, {
      ...fields,
      formatVersion,
      snapshots: changed.map((entry) => entries.get(entry) ?? toJson(entry)),
    })
  })

export const writeCallSnapshot = (
  path: string,
  key: CallSnapshotKey,
  content: CallSummary | CallShape,
): Promise<void> =>
  updateCallSnapshots(path, (entries) => [
    ...entries.filter((old) => identify(old) !== identify(key)),
    { ...key, ...content },
  ])

/** Rewrites a file that has merge-conflict markers, with the entries of both sides. Returns whether it had any. */
export async function mendCallSnapshots(path: string): Promise<boolean> {
  const { hasConflict } = readFile(path, true)
  if (hasConflict) await updateCallSnapshots(path, (entries) => entries)
  return hasConflict
}
