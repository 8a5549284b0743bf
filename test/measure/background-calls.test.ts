// Calls that an app makes after its function has returned.

import { AsyncResource } from 'node:async_hooks'
import { setTimeout } from 'node:timers/promises'
import PQueue from 'p-queue'
import { describe, expect, test } from 'vitest'
import { compare, observe } from '../../src/index.ts'
import { readRecording, writeRecording } from '../../src/store/recording.ts'
import { mockModels, ONCE, stepsOf } from '../support/apps.ts'
import { unusedPath } from '../support/files.ts'
import { codesOf, failure } from '../support/results.ts'
import { serve } from '../support/servers.ts'

const countsOf = ({ runs }) => runs.map(({ calls }) => calls)
const flagsOf = ({ timeline }) => timeline.map(({ background = false }) => background)
const later = (ms, call) => void setTimeout(ms).then(call)

/** Answers, and asks for a title 10 ms after it has returned. */
const titling = (chat) => async () => {
  await chat('small')
  later(10, () => chat('title'))
}

describe.each(['function', 'process'] as const)("with scope '%s'", (scope) => {
  test('a background call counts for its run, but not for its times', async () => {
    const { chat } = await mockModels()
    const result = await observe(titling(chat), { scope, runs: 3 })
    expect(result.runs.map(flagsOf)).toEqual(Array(3).fill([false, true]))
    const [{ calls, serialCalls, runMs, runPromptTokens, timeline }] = result.runs
    expect([calls, serialCalls, runMs < timeline[1].startMs]).toEqual([2, 1, true])
    expect(runPromptTokens).toBe(timeline[0].promptTokens + timeline[1].promptTokens)
  })

  test.each([undefined, 'recorded'] as const)('it is recorded, and replays at the pace %s', async (pace) => {
    const { chat, calls } = await mockModels()
    const options = { scope, runs: 2, recording: unusedPath() }
    const recorded = await observe(titling(chat), { ...options, source: 'record' })
    const replayed = await observe(titling(chat), { ...options, source: 'replay', pace })
    expect([replayed.runs.map(flagsOf), calls.length]).toEqual([recorded.runs.map(flagsOf), 6])
    expect(JSON.stringify(replayed.shape.summary)).toContain('"background":true')
  })

  test('a call later than settleMs counts for no run, and raises a warning', async () => {
    const { chat } = await mockModels()
    let startTitle = async () => {}
    const app = async () => {
      // Each run sets off the title of the run before, in that run's context, and does not wait for it.
      const title = startTitle
      await chat('small')
      startTitle = AsyncResource.bind(() => chat('title'))
      await setTimeout(30)
      void title()
    }
    const result = await observe(app, { scope, runs: 3, settleMs: 0 })
    expect(countsOf(result)).toEqual([1, 1, 1])
    expect(result.warnings).toContainEqual({ code: 'late-calls', message: expect.stringContaining('"settleMs"') })
  })
})

test('a background call that only one run makes is counted for that run, in the result and its recording', async () => {
  const { chat } = await mockModels()
  const app = async (input) => {
    await chat('small')
    if (input === 'b') later(40, () => chat('judge'))
  }
  const options = { inputs: ['a', 'b', 'c'], runs: 3, recording: unusedPath() }
  for (const source of ['record', 'replay'] as const) {
    const result = await observe(app, { ...options, source })
    expect(result.runs.map(stepsOf)).toEqual([['small'], ['small', 'judge'], ['small']])
  }
})

test('each side of a comparison keeps its own background calls', async () => {
  const { chat } = await mockModels()
  const { base, head } = await compare({
    base: () => chat('small'),
    head: titling(chat),
    metrics: ['calls'],
    maxPairs: 10,
    settleMs: 30,
  })
  expect([new Set(countsOf(base)), new Set(countsOf(head))]).toEqual([new Set([1]), new Set([2])])
})

test('a call that is started and left as the function returns is a background call', async () => {
  const { chat } = await mockModels()
  const [run] = (await observe(() => chat('small').then(() => void chat('title')), ONCE)).runs
  expect(flagsOf(run)).toEqual([false, true])
})

test('runs do not wait for settleMs one after another', async () => {
  const { chat } = await mockModels()
  const events = []
  const app = async () => {
    await chat('small')
    events.push('run')
    later(500, () => events.push('half a second'))
  }
  await observe(app, { runs: 3, settleMs: 600 })
  expect(events.slice(0, 4)).toEqual(['run', 'half a second', 'run', 'run'])
})

test('`fake` answers a background call too', async () => {
  const { chat, calls } = await mockModels()
  const result = await observe(titling(chat), { fake: true, runs: 2 })
  expect([countsOf(result), calls]).toEqual([[2, 2], []])
})

describe('a replay', () => {
  async function record(makeApp) {
    const models = await mockModels()
    const options = { ...ONCE, recording: unusedPath() }
    await observe(makeApp(models.chat), { ...options, source: 'record' })
    models.calls.length = 0
    return { ...models, replay: (app) => observe(app, { ...options, source: 'replay' }) }
  }

  test('fails on a new background call, and does not send it', async () => {
    const { chat, calls, replay } = await record((chat) => () => chat('small'))
    expect([await failure(replay(titling(chat))), calls]).toEqual([expect.stringContaining('one to title'), []])
  })

  test('fails on a background call that has gone', async () => {
    const { chat, replay } = await record(titling)
    expect(await failure(replay(() => chat('small')))).toContain('and not "title"')
  })

  test('sees that the function now waits for a background call', async () => {
    const { chat, replay } = await record(titling)
    const { shape } = await replay(() => chat('small').then(() => chat('title')))
    expect(JSON.stringify(shape.summary)).not.toContain('"background":true')
  })

  test('of an older recording lets a background call go on, with a notice', async () => {
    const { chat, calls } = await mockModels()
    const options = { ...ONCE, recording: unusedPath() }
    await observe(() => chat('small'), { ...options, source: 'record' })
    const { formatVersion, ...recording } = readRecording(options.recording)
    for (const { setup } of recording.tracks) delete setup.capture
    writeRecording(options.recording, recording, 0)
    const result = await observe(titling(chat), { ...options, source: 'replay' })
    expect([countsOf(result), result.notices[0].code]).toEqual([[1], 'unrecorded-calls'])
    await expect.poll(() => calls.at(-1).model).toBe('title')
  })
})

test("with scope 'process', a listening server's background call counts for the run that called the server", async () => {
  const { chat } = await mockModels()
  const { url } = await serve(async (_request, response) => void response.end(await titling(chat)()))
  const result = await observe(() => fetch(url), { scope: 'process', runs: 3 })
  expect(result.runs.map(flagsOf)).toEqual(Array(3).fill([false, true]))
})

describe('a worker that the first run starts', () => {
  function withWorker(chat) {
    let runJob
    return () => {
      runJob ??= AsyncResource.bind(() => chat('small'))
      return runJob()
    }
  }

  test("works for each run under scope 'process'", async () => {
    const result = await observe(withWorker((await mockModels()).chat), { scope: 'process', runs: 3 })
    expect([countsOf(result), codesOf(result).includes('late-calls')]).toEqual([[1, 1, 1], false])
  })

  test('leaves the counts unknown without it', async () => {
    const result = await observe(withWorker((await mockModels()).chat), { runs: 3 })
    expect(countsOf(result)).toEqual([null, null, null])
    expect(() => expect(result).toMeetBudget({ calls: { max: { max: 9 } } })).toThrow(/scope:\s+'process'/)
  })
})

describe('under concurrency', () => {
  const OPTIONS = { concurrency: 3, runs: 9 }

  test.each([
    ['all its calls', 1, (queued) => queued()],
    ['one of its calls', 1, (queued, chat) => chat('guard').then(queued)],
    ['two calls, two at a time,', 2, (queued) => queued().then(queued)],
  ])('no budget on counts passes for an app that sends %s through a shared queue', async (_what, concurrency, app) => {
    const { chat } = await mockModels(({ body }) => setTimeout(body.model === 'big' ? 20 : 0))
    const queue = new PQueue({ concurrency })
    const result = await observe(() => app(() => queue.add(() => chat('big')), chat), OPTIONS)
    expect(countsOf(result)).toEqual(Array(9).fill(null))
    expect(() => expect(result).toMeetBudget({ calls: { max: { max: 99 } } })).toThrow('AsyncResource.bind')
  })

  test('jobs that keep their context are counted', async () => {
    const { chat } = await mockModels()
    const queue = new PQueue({ concurrency: 1 })
    const result = await observe(() => queue.add(AsyncResource.bind(() => chat('big'))), OPTIONS)
    expect(countsOf(result)).toEqual(Array(9).fill(1))
  })

  test('background calls are not taken for a shared queue', async () => {
    const { chat } = await mockModels()
    expect(countsOf(await observe(() => setTimeout(20).then(titling(chat)), OPTIONS))).toEqual(Array(9).fill(2))
  })
})
