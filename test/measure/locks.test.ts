import { readdirSync, utimesSync } from 'node:fs'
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

test('a killed holder frees the lock, and the wait is in no timing', async () => {
  const temporary = scratch()
  vi.stubEnv('TMPDIR', temporary)
  const { url, calls } = await mockOllama({ intercept: ({ options }) => options.seed === 1 })
  const holder = measuring({ url, seed: 1 })
  await vi.waitUntil(() => calls.length > 0, 30_000)
  holder.child.kill('SIGKILL')
  await holder.done
  const [lock] = readdirSync(temporary, { recursive: true }).filter((path) => path.endsWith('.lock'))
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
