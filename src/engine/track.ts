import { buildResult, type Labels } from '../result/build/build.ts'
import { readRecordedCall } from '../result/call.ts'
import type { BenchmarkResult } from '../result/types.ts'
import type { Track } from '../store/recording.ts'
import type { CheckedCommon } from './options.ts'

export function pickLabels(options: CheckedCommon & Pick<Labels, 'appCache'>): Labels {
  const { name, task, hardware, maxErrorRate, price, timeoutMs, appCache } = options
  return { name, task, hardware, maxErrorRate, price, timeoutMs, appCache }
}

/** Builds the result of a recorded track, with the labels and prices of the current options. */
export function replayTrack({ setup, runs }: Track, options: CheckedCommon, pace?: 'recorded'): BenchmarkResult {
  const terms = { ...options, promptCache: setup.promptCache, sharesPrefix: setup.sharedPrefix }
  const decoded = runs
    .filter(({ number, app }) => number > 0 || app)
    .map((run) => ({ ...run, calls: run.calls.map((call) => readRecordedCall(call, terms)) }))
  return buildResult(setup, decoded, { ...pickLabels(options), source: 'replay', pace })
}
