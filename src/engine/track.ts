import { buildResult, type Labels } from '../result/build/build.ts'
import { readRecordedCall } from '../result/call.ts'
import type { BenchmarkResult } from '../result/types.ts'
import type { Track } from '../store/recording.ts'
import type { CheckedCommon } from './options.ts'

export const pickLabels = ({ name, task, hardware, maxErrorRate, price, timeoutMs }: CheckedCommon): Labels => ({
  name,
  task,
  hardware,
  maxErrorRate,
  price,
  timeoutMs,
})

/** Builds the result of a recorded track, with the labels and prices of the current options. */
export function replayTrack({ setup, runs }: Track, options: CheckedCommon, pace?: 'recorded'): BenchmarkResult {
  const terms = { ...options, promptCache: setup.promptCache, sharesPrefix: setup.sharedPrefix }
  const measured = runs
    .filter(({ number }) => number > 0)
    .map((run) => ({ ...run, calls: run.calls.map((call) => readRecordedCall(call, terms)) }))
  return buildResult(setup, measured, { ...pickLabels(options), source: 'replay', pace })
}
