import { existsSync } from 'node:fs'
import * as v from 'valibot'
import type { BaselineRun } from '../result/baseline-run.ts'
import type { MetricName } from '../result/metrics/metrics.ts'
import { withFileLock } from './files/shared-file.ts'
import { type Format, readVersioned } from './files/versioned.ts'
import { writeJson } from './files/write-json.ts'
import { maybeNumber, maybeText, number, openName } from './schemas.ts'

interface BaselineKey {
  name: string
  machine: string
  source: string
}

export interface History extends BaselineKey {
  /** Oldest first. */
  runs: BaselineRun[]
}

const numbers = v.record(openName<MetricName>(), v.pipe(number, v.minValue(0)))

const profile = v.looseObject({
  steps: v.array(
    v.looseObject({
      ...v.entriesFromList(['step', 'key'], v.string()),
      hashes: v.optional(v.string()),
      ...v.entriesFromList(['streamed', 'awaited'], v.boolean()),
      ...v.entriesFromList(['startMs', 'endMs', 'ms', 'gapMs'], number),
      ...v.entriesFromList(
        ['firstOutputMs', 'calls', 'promptTokens', 'cachedTokens', 'outputTokens', 'costUsd'],
        maybeNumber,
      ),
    }),
  ),
  tailMs: number,
  holdMs: maybeNumber,
})

const format: Format<{ histories: History[] }> = {
  noun: 'baseline',
  version: 2,
  // Version 1 computed every figure per call, which is the default of `unit`, so nothing needs converting.
  migrations: { 1: (baseline) => baseline },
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
            unit: v.optional(v.picklist(['call', 'run']), 'call'),
            perCall: v.optional(v.looseObject({ values: numbers, highest: numbers })),
            profile: v.optional(profile),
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

/** Updates one history. The file is read under the lock, so that other writers' changes are kept. */
export const updateHistory = (
  path: string,
  key: BaselineKey,
  change: (runs: BaselineRun[]) => BaselineRun[],
): Promise<void> =>
  withFileLock(path, () => {
    const file = readBaseline(path)
    const old = findHistory(file.histories, key)
    const others = file.histories.filter((history) => history !== old)
    const histories = [...others, { ...old, ...key, runs: change(old?.runs ?? []) }]
    histories.sort((a, b) => (idOf(a) < idOf(b) ? -1 : 1))
    writeJson(path, { formatVersion: format.version, kind: 'baseline', ...file, histories })
  })
