import { readdirSync, rmSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { benchmark } from '../../src/index.ts'
import { sum } from '../../src/stats/summary.ts'
import { scratch } from '../support/files.ts'
import { script } from '../support/process.ts'
import { ASK, mockOllama } from '../support/servers.ts'

const measuring = (options) => script(`await lib.benchmark(${JSON.stringify({ ...ASK, ...options })})`)

test('measurements of one server take turns across processes', async () => {
  const { url, calls } = await mockOllama({ intercept: () => new Promise((resolve) => setTimeout(resolve, 30, false)) })
  const ended = await Promise.all([11, 12, 13].map((seed) => measuring({ url, seed, runs: 9 }).done))
  expect(ended.map(({ code }) => code)).toEqual([0, 0, 0])
  const turns = calls.map(({ options }) => options.seed).filter((seed, i, all) => seed !== all[i - 1])
  expect([calls.length, turns.length]).toEqual([30, 3])
})

async function holdLock() {
  const temporary = scratch()
  vi.stubEnv('TMPDIR', temporary)
  const { url, calls } = await mockOllama({ intercept: ({ options }) => options.seed === 1 })
  const holder = measuring({ url, seed: 1 })
  await vi.waitUntil(() => calls.length > 0, 30_000)
  const listFiles = () => readdirSync(temporary, { recursive: true }).filter((path) => /locks.*\//.test(path))
  const end = (signal) => holder.child.kill(signal) && holder.done
  return { temporary, url, holder, listFiles, end }
}

test.each(['SIGINT', 'SIGTERM', 'SIGHUP'])('%s ends the process as ever, and leaves no lock', async (signal) => {
  const { holder, listFiles, end } = await holdLock()
  expect(listFiles()).toHaveLength(2)
  await end(signal)
  expect([holder.child.signalCode, listFiles()]).toEqual([signal, []])
})

test("a killed holder's lock is free at once", async () => {
  const { temporary, url, listFiles, end } = await holdLock()
  await end('SIGKILL')
  // Dated ahead, so that it never goes stale.
  for (const path of listFiles()) utimesSync(join(temporary, path), new Date(), Date.now() / 1000 + 3600)
  expect((await benchmark({ ...ASK, url })).samples).toHaveLength(5)
  expect(listFiles()).toEqual([])
})

test('the lock of a holder that cannot be asked after goes stale, and the wait is in no timing', async () => {
  const { temporary, url, listFiles, end } = await holdLock()
  await end('SIGKILL')
  const lock = listFiles().find((path) => path.endsWith('.lock'))
  rmSync(
    join(
      temporary,
      listFiles().find((path) => path !== lock),
    ),
  )
  const lastBeat = (secondsAgo) => utimesSync(join(temporary, lock), new Date(), Date.now() / 1000 - secondsAgo)
  // Dated ahead, so that it is fresh however slow this machine is; and once the wait shows, past the 10 s.
  lastBeat(-3600)
  const phases = []
  let waitedUntilMs
  const onProgress = ({ phase }) => {
    phases.push(phase)
    if (phase !== 'waiting') return
    waitedUntilMs = performance.now()
    lastBeat(11)
  }
  const { samples } = await benchmark({ ...ASK, url, onProgress })
  expect([phases[0], samples.length]).toEqual(['waiting', 5])
  expect(sum(samples.map(({ wallMs }) => wallMs))).toBeLessThan(performance.now() - waitedUntilMs)
})

test('lock: false does not wait', async () => {
  const { url, calls } = await mockOllama({ intercept: ({ options }) => options.seed === 1 })
  const stop = new AbortController()
  const holder = benchmark({ ...ASK, url, seed: 1, signal: stop.signal })
  await vi.waitUntil(() => calls.length > 0, 30_000)
  expect((await benchmark({ ...ASK, url, lock: false })).samples).toHaveLength(5)
  stop.abort()
  await expect(holder).rejects.toThrow('aborted')
})
