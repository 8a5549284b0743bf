import { asAmount, asObject, type JsonObject } from '../support/json.ts'

/** Keeps a damaged count from exhausting the memory. No measurement has more. */
const MOST_RUNS = 2_000_000

/** Groups the calls by the invocation of the app's function that made them. A `benchmark` call forms its own group. */
function groupCalls(calls: JsonObject[]): JsonObject[][] {
  const groups: JsonObject[][] = []
  for (const call of calls) {
    const index = (asAmount(call.invocation) ?? groups.length + 1) - 1
    while (groups.length <= Math.min(index, MOST_RUNS)) groups.push([])
    groups[index]?.push(call)
  }
  return groups
}

function upgradeRun(calls: JsonObject[], next: JsonObject[] | undefined) {
  // A run that had to reload the model was repeated under the same number. Only the repeat is measured.
  const number = calls[0]?.run === next?.[0]?.run ? 0 : (calls[0]?.run ?? 0)
  return {
    number,
    calls: calls.map(({ run, invocation, unmeasured, energyJ, ...call }) => ({
      ...call,
      readings: { energyJ },
      unsized: true,
      ...(number !== 0 && unmeasured === true && { ignored: true }),
    })),
  }
}

function upgradeTrack({ calls, runs: runCount, ...track }: JsonObject): JsonObject {
  if (!Array.isArray(calls) || typeof runCount !== 'number') return track
  const runs = groupCalls(calls.map(asObject)).map((group, i, groups) => upgradeRun(group, groups[i + 1]))
  // Version 1 stored nothing about a run that made no call, except in the count of runs.
  const numbered = new Set(runs.map(({ number }) => number))
  const idle = runs.filter(({ calls }) => calls.length === 0).reverse()
  for (let number = 1; number <= Math.min(runCount, MOST_RUNS); number++) {
    if (numbered.has(number)) continue
    const run = idle.pop()
    if (run) run.number = number
    else runs.push({ number, calls: [] })
  }
  return { ...track, runs }
}

/** Version 1 had one list of calls for each track, and a count of its runs. */
export const groupCallsIntoRuns = (recording: JsonObject): JsonObject => ({
  ...recording,
  tracks: Array.isArray(recording.tracks) ? recording.tracks.map(asObject).map(upgradeTrack) : recording.tracks,
})
