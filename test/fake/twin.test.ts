// The fake daemon on a profile. At an infinite speed it still reports its times, so none of these needs a clock.
import { describe, expect, test } from 'vitest'
import { benchmark, compare, fakeDaemon, headline, observe, select } from '../../src/index.ts'
import { PROVIDER_NAMES } from '../../src/protocol/provider-names.ts'
import { readProfile } from '../../src/store/profile.ts'
import { data, read, readJson, scratchFile, unusedPath } from '../support/files.ts'
import { codesOf, failure } from '../support/results.ts'
import { fake } from '../support/servers.ts'

const FITTED = data('profile-1.json')
const ASK = { model: 'smollm2:135m', prompt: 'Hi', maxTokens: 4, runs: 3 }

/** A token for each byte, and a millisecond for each token. */
const tokens = { perCall: 0, perTurn: 0, withoutSystem: 0, perByte: 1, perPiece: 0, perJoin: 0, perWideByte: 0 }
const PLAIN = { tokPerSec: 100, ttftMs: 10, promptTokPerSec: 1000, tokens }

const send = (url, prompt, more = {}) =>
  fetch(`${url}/api/generate`, {
    method: 'POST',
    body: JSON.stringify({ model: 'm', prompt, stream: false, options: { num_predict: 10 }, ...more }),
  })

/** The prompt time and the generation time of each prompt, in turn. */
async function listTimes(profile, prompts) {
  const url = await fake({ profile: { ...PLAIN, ...profile } })
  const times = { promptMs: [], outputMs: [] }
  for (const prompt of prompts) {
    const final = await (await send(url, ...[prompt].flat())).json()
    times.promptMs.push(final.prompt_eval_duration / 1e6)
    times.outputMs.push(final.eval_duration / 1e6)
  }
  return times
}

const [A, B, C] = ['a', 'b', 'c'].map((letter) => letter.repeat(1000))

test.each([
  ['grows with its length', {}, [A, A.repeat(20), A], [1010, 20_010, 1010]],
  ['is fixed without a rate', { promptTokPerSec: undefined }, [A, A.repeat(20)], [10, 10]],
  ['grows faster with depth', { promptHalvedAt: 1000 }, [A, A + A], [1510, 4010]],
  ['leaves out a cached start', { prefixCache: true }, [A, A + B, A + B, `c${A}`], [1010, 1010, 11, 1011]],
  ['counts cached tokens at their rate', { prefixCache: true, cachedTokPerSec: 1e5 }, [A, A + B], [1010, 1020]],
  ['is paid again once another prompt has had the slot', { prefixCache: true }, [A, B, A], [1010, 1010, 1010]],
  [
    'is spared for as many prompts as are held',
    { prefixCache: true, cachedPrompts: 2 },
    [A, B, A, C, B],
    [1010, 1010, 11, 1010, 1010],
  ],
  ['is paid again under cache_prompt: false', { prefixCache: true }, [A, [A, { cache_prompt: false }]], [1010, 1010]],
  [
    'is paid again by another model, and after an unload',
    { prefixCache: true },
    [[A, { keep_alive: 0 }], A, [A, { model: 'n' }], A],
    [1010, 1010, 1010, 11],
  ],
  [
    'has its own rate for a small batch',
    { smallBatches: [{ under: 64, tokPerSec: 100 }] },
    ['a'.repeat(63), 'a'.repeat(64)],
    [640, 74],
  ],
])("a prompt's time %s", async (_what, profile, prompts, expected) => {
  expect((await listTimes(profile, prompts)).promptMs).toEqual(expected)
})

test('generation slows with depth', async () => {
  expect((await listTimes({ outputHalvedAt: 1005 }, [A])).outputMs).toEqual([200])
})

test('slots serve that many calls at once, each slower by its share, and queue the rest', async () => {
  const url = await fake({ profile: { ...PLAIN, slots: 2, sharing: 0.5 }, faults: [{ type: 'stall', calls: [1, 3] }] })
  const hold = () => send(url, 'a', { stream: true })
  const first = await hold()
  expect((await (await send(url, 'a')).json()).eval_duration).toBe(150e6)
  const second = await hold()
  const order = []
  const waiter = send(url, 'a').then(() => order.push('answered'))
  await new Promise((resolve) => setTimeout(resolve, 200))
  order.push('hung up')
  await Promise.all([first.body.cancel(), waiter])
  expect([order, second.status]).toEqual([['hung up', 'answered'], 200])
})

describe('a twin', () => {
  const NAME = /smollm2:135m on Ollama 0.24.0 \(AMD EPYC, 2 threads, 24 GiB; fitted \d{4}-\d\d-\d\d\)/

  test.each(PROVIDER_NAMES)('is marked as fake on %s, and names its fit', async (provider) => {
    const result = await benchmark({ ...ASK, provider, url: await fake({ profile: FITTED }) })
    expect(result.conditions).toMatchObject({ source: 'fake', twin: expect.stringMatching(NAME), hardware: null })
    expect(headline(result)).toContain('FAKE DAEMON, twin of smollm2:135m')
    expect(codesOf(result)).not.toContain('outside-fit')
  })

  test.each([
    [
      { prompt: 'word '.repeat(4000) },
      /3 calls: a prompt had [\d,]+ tokens, and the longest that was fitted had 2,\d+ tokens/,
    ],
    [{ maxTokens: 4000 }, /a prompt with its answer had/],
    [{ model: 'other' }, /the model was other, and smollm2:135m was fitted/],
  ])('warns on a request outside its fit: %#', async (more, expected) => {
    const { warnings } = await benchmark({ ...ASK, url: await fake({ profile: FITTED }), ...more })
    expect(warnings).toContainEqual({ code: 'outside-fit', message: expect.stringMatching(expected) })
  })

  test("stays named, with its warning, in an app's result, a selection and a replay", async () => {
    const url = await fake({ profile: readJson(FITTED) })
    const recording = unusedPath()
    for (const source of ['record', 'replay']) {
      const result = await observe(() => send(url, 'Hi'), { runs: 1, source, recording })
      for (const one of [result, select(result, { model: 'm' })]) {
        expect(headline(one)).toMatch(/(FAKE DAEMON,|REPLAY of a fake) twin of smollm2/)
        expect(codesOf(one).filter((code) => code === 'outside-fit')).toHaveLength(1)
      }
    }
  })

  test('shows a longer system prompt in a comparison', async () => {
    const { runs, ...ask } = ASK
    const system = 'Answer with care, and cite the policy that applies. '.repeat(10)
    const sides = { base: { system }, head: { system: system + system }, metrics: ['ttftMs'], maxPairs: 10 }
    expect((await compare({ ...ask, ...sides, url: await fake({ profile: FITTED }) })).verdict).toBe('regressed')
  })
})

describe("a profile's file", () => {
  test('of format 1 opens whole, and gives the times that it gave then', async () => {
    expect(readProfile(FITTED)).toEqual(readJson(FITTED))
    const prompt = 'Explain recursion to a new programmer, with an example. '.repeat(40)
    const { samples } = await benchmark({
      ...ASK,
      prompt,
      promptCache: 'allow',
      warmup: 0,
      url: await fake({ profile: FITTED }),
    })
    const figures = samples
      .slice(0, 2)
      .map(({ promptTokens, loadMs, promptEvalMs, evalMs }) =>
        [promptTokens, loadMs, promptEvalMs, evalMs].map(Math.round).join(),
      )
    expect(figures).toMatchInlineSnapshot(`
      [
        "443,713,1991,67",
        "443,0,81,67",
      ]
    `)
  })

  test('may be written by hand, and saved as Windows saves it', async () => {
    const profile = scratchFile(Buffer.from('\ufeff{\r\n"tokPerSec": 25, "ttftMs": "1s"\r\n}\r\n', 'utf16le'))
    const { stats, conditions } = await benchmark({ ...ASK, url: await fake({ profile }) })
    expect([stats.tokPerSec.median, stats.ttftMs.median, conditions.twin]).toEqual([25, 1000, null])
  })

  test.each([
    ['newer', (text) => text.replace('"formatVersion": 1', '"formatVersion": 2'), 'reads up to 1. Upgrade the package'],
    ['damaged', (text) => text.replace('"tokPerSec": ', '"tokPerSec": -'), 'damaged profile: "tokPerSec" is not valid'],
    ['cut short', (text) => text.slice(0, 200), 'fit it again'],
    ['of another kind', () => read(data('format-2/recording.json')), 'is not a profile'],
    ['mistyped', () => '{"tokPerSec": 1, "ttft": 1}', 'Did you mean "ttftMs"?'],
  ])('that is %s is named with its cause', async (_kind, change, expected) => {
    const profile = scratchFile(change(read(FITTED)))
    const said = await failure(fakeDaemon({ profile }))
    expect([said, said]).toEqual([expect.stringContaining(profile), expect.stringContaining(expected)])
  })
})
