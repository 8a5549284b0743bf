import { existsSync } from 'node:fs'
import * as v from 'valibot'
import type { CallShape, Extent } from '../result/shape.ts'
import { isObject } from '../support/json.ts'
import { withFileLock } from './files/shared-file.ts'
import { type Format, readVersioned } from './files/versioned.ts'
import { writeJson } from './files/write-json.ts'
import { amount, callShape, openName } from './schemas.ts'

export interface CallSnapshotKey {
  name: string
  /** Real and fake servers have separate snapshots, because prompts that quote an earlier answer differ. */
  server: 'real' | 'fake'
}

type CallSnapshot = CallSnapshotKey & CallShape

/** A number, or its range as `[min, max]`. The median is not stored, since it would change at every update. */
const extent = v.pipe(
  v.union([amount, v.strictTuple([amount, amount])]),
  v.transform((stored): Extent => {
    const [min, max] = typeof stored === 'number' ? [stored, stored] : stored
    return { min, median: min, max }
  }),
  v.check(({ min, max }) => min <= max),
)

function writeExtent(_key: string, value: unknown): unknown {
  if (!isObject(value) || !('median' in value)) return value
  return value.min === value.max ? value.min : [value.min, value.max]
}

const format: Format<{ snapshots: CallSnapshot[] }> = {
  noun: 'call snapshot',
  version: 1,
  remedy: 'Restore it from version control, or delete it to have it written again.',
  schema: v.looseObject({
    kind: v.literal('call-snapshot'),
    snapshots: v.array(
      v.looseObject({ name: v.string(), server: openName<CallSnapshotKey['server']>(), ...callShape(extent).entries }),
    ),
  }),
}

const readFile = (path: string) => (existsSync(path) ? readVersioned(format, path) : { snapshots: [] })

export const readCallSnapshots = (path: string): CallSnapshot[] => readFile(path).snapshots

const identify = ({ name, server }: CallSnapshotKey) => JSON.stringify([name, server])

export const writeCallSnapshot = (path: string, key: CallSnapshotKey, shape: CallShape): Promise<void> =>
  withFileLock(path, () => {
    const file = readFile(path)
    const old = file.snapshots.find((snapshot) => identify(snapshot) === identify(key))
    const snapshots = [...file.snapshots.filter((snapshot) => snapshot !== old), { ...old, ...key, ...shape }]
    snapshots.sort((a, b) => (identify(a) < identify(b) ? -1 : 1))
    const content = { formatVersion: format.version, kind: 'call-snapshot', ...file, snapshots }
    writeJson(path, JSON.parse(JSON.stringify(content, writeExtent)))
  })
