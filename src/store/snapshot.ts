import { existsSync } from 'node:fs'
import * as v from 'valibot'
import { FORMAT_VERSION } from '../result/types.ts'
import { requestEntries } from '../run/options.ts'
import type { Plan } from '../run/plan.ts'
import { withoutUndefined } from '../support/json.ts'
import { type Format, readVersioned, writeJson } from './versioned.ts'

/** A snapshot keeps these options and no others, so it can never supply an address, a header or a key. */
const request = v.object(requestEntries)

export type SnapshotRequest = v.InferOutput<typeof request>

export const SNAPSHOT_OPTIONS = Object.keys(requestEntries) as (keyof SnapshotRequest)[]

const format: Format<{ request: SnapshotRequest }> = {
  noun: 'request snapshot',
  schema: v.object({ kind: v.literal('request-snapshot'), request }),
  remedy: 'Restore it from version control, or delete it to have it written again.',
}

/** With the defaults filled in, so that a later change of default cannot change what the file means. */
export const snapshotOf = (plan: Plan): SnapshotRequest =>
  withoutUndefined(Object.fromEntries(SNAPSHOT_OPTIONS.map((option) => [option, plan[option]]))) as SnapshotRequest

export const readSnapshot = (path: string): SnapshotRequest | null =>
  existsSync(path) ? readVersioned(format, path).request : null

export const writeSnapshot = (path: string, snapshot: SnapshotRequest): void =>
  writeJson(path, { formatVersion: FORMAT_VERSION, kind: 'request-snapshot', request: snapshot })
