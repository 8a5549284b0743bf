// A server in a process of its own, which stops each call by its own CPU clock. So no load changes what is read.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { describe, expect, onTestFinished, test } from 'vitest'
import { benchmark, compare, observe, select } from '../../src/index.ts'
import { localMeter } from '../../src/meters/local.ts'
import { chatBody, mockModels } from '../support/apps.ts'
import { unusedPath } from '../support/files.ts'
import { cli } from '../support/process.ts'
import { codesOf, failure, oneLine, times } from '../support/results.ts'
import { CHAT_STREAM, mockOpenAi } from '../support/servers.ts'

/** The model `work-30` computes for 30 ms, and `work-30-300` then sleeps for 300. It listens on two ports. */
const PROGRAM = `
  const usedMs = () => { const { user, system } = process.cpuUsage(); return (user + system) / 1000 }
  const answer = async (request, response) => {
    const [, work, sleep = 0] = /work-(\\d+)(?:-(\\d+))?/.exec(await require('node:stream/consumers').text(request)) ?? []
    if (!work) return response.writeHead(404).end()
    for (const until = usedMs() + Number(work); usedMs() < until; );
    setTimeout(() => response.end(${JSON.stringify(CHAT_STREAM)}), Number(sleep))
  }
  const listen = () => new Promise((done) => require('node:http').createServer(answer).listen(0, '127.0.0.1', function () { done(this.address().port) }))
  Promise.all([listen(), listen()]).then((ports) => console.log(ports.join()))`

/** A server is read once it has been seen to compute, which a busy machine can hide in one call. */
const WARM = { warmup: 3 }

async function worker() {
  const child = spawn(process.execPath, ['-e', PROGRAM])
  onTestFinished(() => child.kill())
  const ports = String(await once(child.stdout, 'data')).trim()
  const [url, secondUrl] = ports.split(',').map((port) => `http://127.0.0.1:${port}`)
  const chat = (model, at = url) =>
    fetch(`${at}/v1/chat/completions`, {
      method: 'POST',
      body: JSON.stringify(chatBody(model, '', { stream: true })),
    }).then((answer) => answer.text())
  return {
    pid: child.pid,
    url,
    secondUrl,
    chat,
    ask: { provider: 'openai', url, model: 'work-30', prompt: 'Hi', ...WARM },
  }
}

/** A clock for threads lags by up to a tick, and the least of several readings holds little of V8's own work. */
const near = (ms) => ({ min: { min: 0.75 * ms, max: 1.5 * ms } })

const NO_PROCESS = { pid: 2 ** 23 }

describe.runIf(process.platform === 'linux')('serverCpu', () => {
  test('reads the work of a call and not its wait, only when asked, and replays', async () => {
    const { ask } = await worker()
    const options = { ...ask, model: 'work-100-100', serverCpu: true, recording: unusedPath() }
    const result = await benchmark({ ...options, source: 'record' })
    expect(result).toMeetBudget({ serverCpuMs: near(100), wallMs: { min: { min: 180 } } })
    expect((await benchmark({ ...options, source: 'replay' })).stats.serverCpuMs).toEqual(result.stats.serverCpuMs)
    expect((await benchmark(ask)).stats.serverCpuMs).toBeNull()
  })

  test('that cannot be read is null, and its reason reaches a budget, also in a replay', async () => {
    const options = { ...(await worker()).ask, serverCpu: NO_PROCESS, recording: unusedPath() }
    for (const source of ['record', 'replay']) {
      const result = await benchmark({ ...options, source })
      expect(codesOf(result)).toContain('no-server-cpu')
      const message = await failure(() => expect(result).toMeetBudget({ serverCpuMs: { median: { max: '1s' } } }))
      expect(oneLine(message)).toMatch(/cannot be judged.*there is no process 8388608/)
    }
  })

  test.each([{ concurrency: 2 }, { rate: 5 }])('is refused under %j', async (load) => {
    const { url } = await mockOpenAi()
    const options = { provider: 'openai', url, model: 'm', prompt: 'Hi', serverCpu: true, ...load }
    expect(await failure(benchmark(options))).toContain('one call at a time')
  })

  test('is turned on by its metric, fails more work, passes a longer sleep, and says that it is blind to one', async () => {
    const { ask } = await worker()
    const race = (model, more) => compare({ ...ask, base: {}, head: { model }, metrics: ['serverCpuMs'], ...more })
    expect(await failure(async () => expect(await race('work-90', { maxPairs: 15 })).toHaveNoRegression())).toContain(
      'CPU regressed',
    )
    const slept = await race('work-30-100', { maxPairs: 10, tolerance: '50%' })
    expect(slept).toHaveNoRegression()
    expect(slept.notices.map(({ code }) => code)).toContain('work-only')
  })

  test('joins the default metrics, and takes the place of none', async () => {
    const { ask } = await worker()
    const metricsWith = async (serverCpu) =>
      Object.keys((await compare({ ...ask, base: {}, serverCpu, maxPairs: 10 })).metrics)
    // This server sends each answer in one piece, so neither side has a rate.
    expect(await metricsWith(true)).toEqual(['ttftMs', 'latencyMs', 'serverCpuMs'])
    expect(await metricsWith(NO_PROCESS)).toEqual(['ttftMs', 'latencyMs'])
  })

  test("gives an app's run its sum, and only a call that was alone its own, also in a replay", async () => {
    const { chat } = await worker()
    const app = async () => {
      await Promise.all([chat('work-40'), chat('work-50')])
      await chat('work-60')
    }
    const options = { ...WARM, serverCpu: true, recording: unusedPath() }
    for (const source of ['record', 'replay']) {
      const result = await observe(app, { ...options, source })
      expect(result).toMeetBudget({ runServerCpuMs: near(150) })
      expect(select(result, { model: 'work-60' })).toMeetBudget({ serverCpuMs: near(60) })
      expect(select(result, { model: 'work-40' }).stats).toMatchObject({ serverCpuMs: null, runServerCpuMs: null })
    }
  })

  test('counts a server once, however many of its ports are called, and adds up two servers', async () => {
    const [one, two] = [await worker(), await worker()]
    for (const other of [one.secondUrl, two.url]) {
      const app = () => Promise.all([one.chat('work-50-100'), one.chat('work-50-100', other)])
      expect(await observe(app, { ...WARM, serverCpu: true })).toMeetBudget({ runServerCpuMs: near(100) })
    }
  })

  test('has no sum for a run with one server that cannot be read, and a comparison leaves it out', async () => {
    const [{ chat }, unread] = [await worker(), await mockModels()]
    const app = () => chat('work-30').then(() => unread.chat('other'))
    const { head, metrics } = await compare({ ...WARM, base: app, head: app, serverCpu: true, maxPairs: 10 })
    expect([head.stats.runServerCpuMs, head.stats.serverCpuMs.n, metrics.serverCpuMs]).toEqual([null, 10, undefined])
    expect(codesOf(head)).toContain('no-server-cpu')
  })

  test('compares two functions by the sums of their runs', async () => {
    const { chat } = await worker()
    const calls = (n) => () => Promise.all(times(n, () => chat('work-20')))
    const { metrics } = await compare({
      ...WARM,
      base: calls(1),
      head: calls(3),
      metrics: ['serverCpuMs'],
      maxPairs: 15,
    })
    expect(metrics.serverCpuMs.verdict).toBe('regressed')
  })

  test('is a flag, with or without a pid', async () => {
    const { url, pid } = await worker()
    const run = ['run', '--provider', 'openai', '--url', url, '--model', 'work-100', '--budget', 'serverCpuMs.min>=75']
    const codes = []
    for (const flag of [[], [String(pid)], [String(NO_PROCESS.pid)]])
      codes.push((await cli([...run, '--server-cpu', ...flag])).code)
    expect(codes).toEqual([0, 0, 1])
  })
})

test.each([
  ['did the work', { meter: { start: () => () => ({ serverCpuMs: 80 }) } }, { energyJ: 3 }],
  ['only waited', { meter: { start: () => () => ({ serverCpuMs: null }) } }, {}],
  ['was not found', { meter: null, reason: 'ssh only forwards.' }, {}],
])("the machine's energy, where the server's process %s", async (_what, found, readings) => {
  const rapl = { start: () => () => ({ energyJ: 3 }) }
  const stop = localMeter('http://127.0.0.1:1', false, rapl, () => found).start()
  expect(await stop({ endMs: 100 })).toEqual(readings)
})
