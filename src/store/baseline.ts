import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import * as v from 'valibot'
import { METRIC_NAMES, type MetricName } from '../metrics/table.ts'
import { FORMAT_VERSION } from '../result/types.ts'
import { Locks } from '../transport/locks.ts'
import { maybeText, number } from './schemas.ts'
import { type Format, readVersioned, writeJson } from './versioned.ts'

/** One result, as a baseline remembers it. */
export interface BaselineRun {
  measuredAt: string | null
  /** The conditions that are named when they change. */
  conditions: Record<string, string | number | null>
  /** The median of each metric; the mean for cost. */
  values: Partial<Record<MetricName, number>>
  /** The highest single call, for the counts that vary with the answer. */
  highest: Partial<Record<MetricName, number>>
}

export interface BaselineKey {
  name: string
  machine: string
  source: string
}

interface History extends BaselineKey {
  /** Oldest first. */
  runs: BaselineRun[]
}

const numbers = v.record(v.picklist(METRIC_NAMES), v.pipe(number, v.minValue(0)))

const format: Format<{ histories: History[] }> = {
  noun: 'baseline',
  remedy: 'Restore it from version control, or delete it to start a new history.',
  schema: v.object({
    kind: v.literal('baseline'),
    histories: v.array(
      v.object({
        name: v.string(),
        machine: v.string(),
        source: v.string(),
        runs: v.array(
          v.object({
            measuredAt: maybeText,
            conditions: v.record(v.string(), v.union([v.string(), number, v.null()])),
            values: numbers,
            highest: numbers,
          }),
        ),
      }),
    ),
  }),
}

const idOf = ({ name, machine, source }: BaselineKey) => JSON.stringify([name, machine, source])

export const readHistories = (path: string): History[] =>
  existsSync(path) ? readVersioned(format, path).histories : []

export const runsOf = (histories: History[], key: BaselineKey): BaselineRun[] =>
  histories.find((history) => idOf(history) === idOf(key))?.runs ?? []

/** Rewrites one history. The file is read again under a lock, so that workers writing at once lose no entry. */
export async function updateHistory(
  path: string,
  key: BaselineKey,
  change: (runs: BaselineRun[]) => BaselineRun[],
): Promise<void> {
  const locks = new Locks()
  try {
    await locks.hold(`file ${resolve(path)}`)
    const before = readHistories(path)
    const histories = [
      ...before.filter((history) => idOf(history) !== idOf(key)),
      { ...key, runs: change(runsOf(before, key)) },
    ]
    histories.sort((a, b) => (idOf(a) < idOf(b) ? -1 : 1))
    writeJson(path, { formatVersion: FORMAT_VERSION, kind: 'baseline', histories })
  } finally {
    await locks.release()
  }
}
