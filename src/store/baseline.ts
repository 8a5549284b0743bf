import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import * as v from 'valibot'
import type { MetricName } from '../result/metrics.ts'
import { Locks } from '../support/locks.ts'
import { maybeText, number, openName } from './schemas.ts'
import { type Format, readVersioned } from './versioned.ts'
import { writeJson } from './write-json.ts'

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

interface BaselineKey {
  name: string
  machine: string
  source: string
}

interface History extends BaselineKey {
  /** Oldest first. */
  runs: BaselineRun[]
}

const numbers = v.record(openName<MetricName>(), v.pipe(number, v.minValue(0)))

const format: Format<{ histories: History[] }> = {
  noun: 'baseline',
  version: 1,
  remedy: 'Restore it from version control, or delete it to start a new history.',
  schema: v.looseObject({
    kind: v.literal('baseline'),
    histories: v.array(
      v.looseObject({
        name: v.string(),
        machine: v.string(),
        source: v.string(),
        runs: v.array(
          v.looseObject({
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

const readBaseline = (path: string) => (existsSync(path) ? readVersioned(format, path) : { histories: [] })

export const readHistories = (path: string): History[] => readBaseline(path).histories

export const findHistory = (histories: History[], key: BaselineKey): History | undefined =>
  histories.find((history) => idOf(history) === idOf(key))

/** Rewrites one history. The file is read again under a lock, so that workers writing at once lose no entry. */
export async function updateHistory(
  path: string,
  key: BaselineKey,
  change: (runs: BaselineRun[]) => BaselineRun[],
): Promise<void> {
  const locks = new Locks()
  try {
    await locks.hold(`file ${resolve(path)}`)
    const file = readBaseline(path)
    const old = findHistory(file.histories, key)
    const others = file.histories.filter((history) => history !== old)
    const histories = [...others, { ...old, ...key, runs: change(old?.runs ?? []) }]
    histories.sort((a, b) => (idOf(a) < idOf(b) ? -1 : 1))
    writeJson(path, { formatVersion: format.version, kind: 'baseline', ...file, histories })
  } finally {
    await locks.release()
  }
}
