import fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import { benchmark } from '../../src/index.ts'
import { countGaps, readGaps, withoutGaps, withPackedGaps } from '../../src/result/metrics/packed-gaps.ts'
import { unusedPath } from '../support/files.ts'
import { fuzzing } from '../support/fuzz.ts'
import { finalOf, line } from '../support/results.ts'
import { ASK, mockOllama } from '../support/servers.ts'

vi.mock('../../src/result/metrics/packed-gaps.ts', async (original) => ({ ...(await original()), MANY_GAPS: 3 }))

const isPacked = (holder) => 'get' in Object.getOwnPropertyDescriptor(holder, 'gapsMs')

test('gaps come back as they were, and are packed if they are whole microseconds', () => {
  const whole = fc.oneof(fc.nat(300), fc.nat(2 ** 31 - 1), fc.constant(2 ** 40)).map((micros) => micros / 1000)
  fc.assert(
    fc.property(fc.array(whole), fc.constantFrom([], [-1], [1 / 3]), (gaps, odd) => {
      const packed = withPackedGaps({ gapsMs: [...gaps, ...odd] })
      expect(countGaps(packed)).toBe(gaps.length + odd.length)
      expect([isPacked(packed), packed.gapsMs]).toEqual([odd.length === 0, [...gaps, ...odd]])
    }),
    fuzzing(200),
  )
})

test('a long run’s samples stay packed, and read, copy and save like any others', async () => {
  const intercept = async (_body, response) => {
    for (let i = 0; i < 3; i++) {
      response.write(line({ response: 'a', done: false }))
      await new Promise((resolve) => setTimeout(resolve, 60))
    }
    return Boolean(response.end(line(finalOf({ eval_count: 3 }))))
  }
  const { url } = await mockOllama({ intercept })
  const options = { ...ASK, url, runs: 8, recording: unusedPath() }
  const result = await benchmark({ ...options, source: 'record' })
  const plain = await benchmark({ ...options, source: 'replay' })
  const last = result.samples.at(-1)

  expect(withoutGaps(last)).toEqual({ ...plain.samples.at(-1), gapsMs: [] })
  expect([isPacked(last), isPacked(plain.samples.at(-1))]).toEqual([true, false])
  for (const samples of [result.samples, structuredClone(result.samples), JSON.parse(JSON.stringify(result.samples))])
    expect(samples).toEqual(plain.samples)
  expect(result.stats).toEqual(plain.stats)
})

test('packed gaps can be edited, replaced and frozen', () => {
  const [edited, replaced, frozen] = [1, 2, 3].map((ms) => withPackedGaps({ gapsMs: [ms] }))
  edited.gapsMs.push(7)
  replaced.gapsMs = [8]
  expect([edited, replaced].map(countGaps)).toEqual([2, 1])
  expect([edited, replaced].map(readGaps)).toEqual([[1, 7], [8]])
  expect([Object.freeze(frozen).gapsMs, frozen.gapsMs]).toEqual([[3], [3]])
})
