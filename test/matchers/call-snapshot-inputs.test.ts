// The rules of format 2, with real calls to a made-up server.

import { Agent } from 'node:http'
import axios from 'axios'
import { beforeEach, describe, expect, test, vi } from 'vitest'
import { observe } from '../../src/index.ts'
import { FAKE_HEADER } from '../../src/protocol/exchange.ts'
import { readCallSnapshots } from '../../src/store/call-snapshot.ts'
import { parseSubject } from '../../src/store/results.ts'
import { shared } from '../../src/support/shared.ts'
import { INPUTS, shopBot } from '../store/call-snapshot-2-scenario.ts'
import { chatBody, mockModels } from '../support/apps.ts'
import { data, read, readJson, scratchFile, unusedPath, write } from '../support/files.ts'
import { failure, oneLine, times } from '../support/results.ts'
import { RULES } from '../support/shapes.ts'

beforeEach(() => expect.setState({ snapshotState: undefined }))

const fakeModels = () => mockModels((_request, response) => void response.setHeader(FAKE_HEADER, '1'))
const measure = (fn, more = {}) =>
  observe(fn, { inputs: INPUTS, runs: more.inputs?.length ?? 3, warmup: 0, settleMs: 0, ...more })
const words = (tokens) => 'word '.repeat(tokens)

async function snapshotOf(fn, more = {}, options = { file: unusedPath(), name: 'bot' }) {
  await expect(await measure(fn, more)).toMatchCallSnapshot(options)
  return options
}

/** The failure's message, or `passed`. */
const verdict = async (options, fn, more = {}) =>
  expect(await measure(fn, more))
    .toMatchCallSnapshot(options)
    .then(
      () => 'passed',
      ({ message }) => oneLine(message).replace(/^.*?✗ | (If this is intended|Conditions:).*/g, ''),
    )

describe('size', () => {
  test('fails only beyond both the tolerance and minTokens', async () => {
    const { chat } = await fakeModels()
    const app = (tokens) => () => chat('m', '', { user: words(tokens) })
    const [small, large] = [await snapshotOf(app(100), { inputs: [1] }), await snapshotOf(app(2000), { inputs: [1] })]
    const passes = async (options, tokens) => (await verdict(options, app(tokens), { inputs: [1] })) === 'passed'
    expect([await passes(small, 150), await passes(small, 151)]).toEqual([true, false])
    expect([await passes(large, 2100), await passes(large, 2101)]).toEqual([true, false])
    expect(await passes({ ...small, minTokens: 10 }, 111)).toBe(false)
    expect(await passes({ ...large, tolerance: '20%' }, 2390)).toBe(true)
  })

  test('leads with dollars and tokens, and names the step and the input', async () => {
    const { chat } = await fakeModels()
    const more = { prices: { m: { input: 2, output: 8 } }, steps: { answer: () => true } }
    const app = (extra) => (user) =>
      chat('m', '', { user: `${user.length} ${words(user === 'Hello' ? 994 + extra : 9)}` })
    expect(await verdict(await snapshotOf(app(0), more), app(1000), more)).toBe(
      'a request now costs ≈ $4.00 per 1,000, up from ≈ $2.00 (1 of 3 inputs), and sends ≈ 1,999 prompt tokens, up from ≈ 999 ' +
        'answer messages ≈ 999 → 1,999 tokens (+100%), on 1 of 3 inputs (input 3) Prompt cost only, at the given prices.',
    )
  })

  test('passes when calls are batched, or text moves between parts', async () => {
    const { chat, embed } = await fakeModels()
    const chunks = times(4, (i) => `${i} ${words(200)}`)
    const options = await snapshotOf(async (user) => {
      for (const chunk of chunks) await embed(chunk)
      await chat('m', '', { user: RULES + user })
    })
    expect(await verdict(options, (user) => embed(chunks).then(() => chat('m', RULES, { user })))).toBe('passed')
  })

  test("is judged on the runs that miss the app's own cache", async () => {
    const { chat, embed } = await fakeModels()
    const app =
      (system, seen = new Set()) =>
      async (user) => {
        await embed(user)
        if (seen.size < seen.add(user).size) await chat('m', '', { user: user + system })
      }
    const options = await snapshotOf(app(RULES), { runs: 9 })
    expect(await verdict(options, app(RULES), { runs: 12 })).toBe('passed')
    expect(await verdict(options, app(RULES.repeat(2)), { runs: 9 })).toContain('m messages ≈')
  })

  test('has one line, with a hint, for forty rounds of a loop', async () => {
    const { chat } = await fakeModels()
    const tools = ['search', 'read'].map((name) => ({ type: 'function', function: { name } }))
    const response_format = { type: 'json_schema', json_schema: { name: 'Plan', schema: { type: 'object' } } }
    const agent = (rounds) => async (user) => {
      await chat('m', 'Make a plan.', { user, response_format })
      for (let round = 1; round <= rounds; round++) await chat('m', RULES, { user: user.repeat(round), tools })
    }
    const options = await snapshotOf(agent(2))
    expect(readJson(options.file).snapshots[0].steps.map(({ hint }) => hint)).toEqual([
      'schema Plan',
      'tools read, search',
    ])
    expect(await verdict(options, agent(40))).toMatch(
      /\(3 of 3 inputs\) m #2 \(tools read, search\) calls 2 → 40, prompts [^#]*$/,
    )
  })
})

describe('models and settings', () => {
  const prices = { big: { input: 3, output: 9 }, small: { input: 1, output: 2 }, wordy: { input: 1, output: 10 } }

  test.each([
    ['small', 'passed'],
    ['wordy', 'model big → wordy (input $3 → $1, output $9 → $10 per million tokens)'],
    ['other', 'model big → other, and other has no price to compare'],
  ])('a move from big to %s', async (model, expected) => {
    const { chat } = await fakeModels()
    const options = await snapshotOf((user) => chat('big', RULES, { user }), { prices })
    expect(await verdict({ ...options, tolerance: 0.9 }, (user) => chat(model, RULES, { user }), { prices })).toContain(
      expected,
    )
  })

  test('an input that a router now sends to a dearer step fails', async () => {
    const { chat } = await fakeModels()
    const router = (easy) => (user) =>
      easy.includes(user) ? chat('small', 'Greet them.') : chat('large', 'Think it over.')
    const said = await verdict(await snapshotOf(router(INPUTS.slice(1))), router(INPUTS.slice(2)))
    expect(said).toMatch(/large takes calls from small: model small → large.*\(input 2\)/)
  })

  test('a new step passes if any of the steps that it replaces was as dear', async () => {
    const { chat } = await fakeModels()
    const app = (calls) => async () => {
      for (const [model, system] of calls) await chat(model, system)
    }
    const more = { prices: { ...prices, tiny: { input: 0.1, output: 0.1 } } }
    const options = await snapshotOf(
      app([
        ['tiny', 'Name its language.'],
        ['big', 'Is it abusive?'],
      ]),
      more,
    )
    expect(await verdict(options, app([['small', 'Rate toxicity.']]), more)).toBe('passed')
    expect(await verdict(options, app([['wordy', 'Rate toxicity.']]), more)).toContain('takes calls from')
  })

  test("a setting that rises in only some of a loop's calls fails", async () => {
    const { chat } = await fakeModels()
    const loop = (efforts) => async () => {
      for (const reasoning_effort of efforts) await chat('m', RULES, { reasoning_effort })
    }
    const options = await snapshotOf(loop(['low', 'high']))
    expect(await verdict(options, loop(['high', 'high']))).toContain(
      'reasoning.effort low → high, in some of its calls',
    )
    expect(await verdict(options, loop(['high']))).toBe('passed')
  })

  test('parallel calls of one step that now run in sequence fail', async () => {
    const { chat } = await fakeModels()
    const jobs = times(4, (i) => () => chat('m', RULES, { user: `Part ${i}` }))
    const options = await snapshotOf(() => Promise.all(jobs.map((job) => job())))
    const inTurn = async () => {
      for (const job of jobs) await job()
    }
    expect(await verdict(options, inTurn)).toContain('its calls now run 1 at a time, where 4 ran in parallel')
  })
})

test('a client of node:http that stops keeping its connections alive fails', async () => {
  const { url } = await mockModels()
  const app = (keepAlive) => {
    const httpAgent = new Agent({ keepAlive })
    return (user) =>
      axios.post(`${url}/v1/chat/completions`, chatBody('m', RULES, { user }), { httpAgent, proxy: false })
  }
  const options = await snapshotOf(app(true), { runs: 6 })
  expect(await verdict(options, app(true), { runs: 6 })).toBe('passed')
  expect(await verdict(options, app(false), { runs: 6 })).toContain('m now opens a new connection for every call')
})

test('an update from a replay keeps what the live run showed about connections', async () => {
  const { chat } = await mockModels()
  const [app, recording] = [(user) => chat('m', RULES, { user }), unusedPath()]
  const options = await snapshotOf(app, { source: 'record', recording })
  vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
  await snapshotOf(app, { source: 'replay', recording }, options)
  expect(readJson(options.file).snapshots[0].steps[0].reusesConnection).toBe('mostly')
})

describe('the cause of a lost cache', () => {
  test('is the clock, even if an earlier step calls the same model', async () => {
    const { chat } = await fakeModels()
    const app = (time) => (user) =>
      chat('m', 'Is it abusive?', { user }).then(() => chat('m', time() + RULES, { user }))
    const options = await snapshotOf(app(() => ''))
    expect(
      await verdict(
        options,
        app(() => new Date().toISOString()),
      ),
    ).toContain('contains the current time')
  })

  test('is given when a change of tools splits a loop into new steps', async () => {
    const { chat } = await fakeModels()
    const loop = (names) => async (user) => {
      for (const name of names)
        await chat('m', RULES, { user: user + words(900), tools: [{ type: 'function', function: { name } }] })
    }
    const options = await snapshotOf(loop(['find', 'find']))
    expect(await verdict(options, loop(['find', 'book']))).toMatch(/\(tools book\) is a new call, .*% cached\): /)
  })
})

describe('notices', () => {
  const post = (system, more) =>
    fetch('http://models.invalid/v1/chat/completions', {
      method: 'POST',
      body: JSON.stringify(chatBody('m', system, more)),
    })
  const whole = async (...request) => (await post(...request)).text()
  const measureFake = (fn, more) => measure(fn, { fake: true, inputs: [1, 2], settleMs: 100, ...more })

  /** What the matcher reports for a result that passes. */
  async function reported(result, options) {
    const runner = shared('runner', () => ({}))
    const [{ bridge }, report] = [runner, vi.fn()]
    const scope = { identity: { updateMode: () => 'new' }, markUsed() {}, awaitVerdict: (_, said) => said, report }
    runner.bridge = { scope: () => scope }
    await expect(result)
      .toMatchCallSnapshot(options)
      .finally(() => Object.assign(runner, { bridge }))
    return report.mock.calls[0][1].flatMap(({ text, items = [] }) => [text, ...items.map((item) => item.text)]).join()
  }

  test('say each time that streaming is not checked, until it is', async () => {
    const options = { file: unusedPath(), name: 'bot' }
    const buffered = await measureFake(() => whole(RULES, { stream: true }))
    for (const _ of ['written', 'judged']) expect(await reported(buffered, options)).toContain('such as supertest')
    const unread = await measureFake(async () => (await post(RULES, { stream: true })).body, { consume: false })
    const other = { ...options, name: 'unread' }
    for (const _ of ['written', 'judged']) expect(await reported(unread, other)).toContain('streaming is not checked')
    const streamed = await measureFake(() => post(RULES, { stream: true }))
    expect(await reported(streamed, other)).toContain('which the snapshot does not check yet')
    expect(await reported(await measureFake(() => whole(RULES)), { ...options, name: 'whole' })).not.toContain('stream')
  })

  test('say that format 1 leaves out a background call, which fails format 2', async () => {
    const app = (addsTitle) => async () => {
      await whole(RULES)
      if (addsTitle) setTimeout(() => whole('Write a title.'), 1)
    }
    const [before, after] = [await measureFake(app(false)), await measureFake(app(true))]
    const [old, current] = ['old', 'current'].map((name) => ({ file: unusedPath(), name }))
    await expect({ ...before, shape: { ...before.shape, summary: undefined } }).toMatchCallSnapshot(old)
    expect(await reported(after, old)).toMatch(/have not grown.*has format 1.*background calls/)
    await expect(before).toMatchCallSnapshot(current)
    expect(oneLine(await failure(expect(after).toMatchCallSnapshot(current)))).toContain(
      'a request now makes 2 calls, up from 1 (2 of 2 inputs) m #2 is a new background call, with',
    )
  })

  test('say that a background call is now awaited', async () => {
    const app = (awaits) => async () => {
      await whole(RULES)
      const title = whole('Write a title.')
      if (awaits) await title
    }
    const options = await snapshotOf(app(false), { fake: true, inputs: [1, 2], settleMs: 100 })
    expect(await reported(await measureFake(app(true)), options)).toContain('is no longer a background call')
  })
})

describe('inputs', () => {
  test('may be reordered or repeated, and the file stays the same', async () => {
    const models = await fakeModels()
    const options = await snapshotOf(shopBot(models), { runs: 6, warmup: 1 })
    const before = read(options.file)
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    await snapshotOf(shopBot(models), { inputs: [...INPUTS, ...INPUTS, ...INPUTS].reverse(), warmup: 1 }, options)
    expect(read(options.file)).toBe(before)
  })

  test('a new one fails in CI, and is written locally without letting the others creep', async () => {
    const { chat } = await fakeModels()
    const app = (extra) => (user) => chat(user === 'Bye' ? 'other' : 'm', RULES + words(extra), { user })
    const options = await snapshotOf(app(0))
    const [before] = readCallSnapshots(options.file)
    const more = { inputs: [...INPUTS, 'Bye'] }
    vi.stubEnv('CI', 'true')
    expect(await verdict(options, app(5), more)).toContain('lacks 1 new input (input 4)')
    vi.stubEnv('CI', '')
    expect(await verdict(options, app(500), more)).toContain('system prompt')
    expect(readCallSnapshots(options.file)).toEqual([before])
    expect(await verdict(options, app(5), more)).toBe('passed')
    const [after] = readCallSnapshots(options.file)
    expect(after.inputs).toEqual(expect.arrayContaining(before.inputs))
    expect(after.steps.map(({ step }) => step)).toEqual(['m', 'other'])
    vi.stubEnv('CI', 'true')
    expect(await verdict(options, app(5), more)).toBe('passed')
  })

  test.each([
    ['inputId', (n) => ({ inputs: [{ id: 'a', n }], inputId: ({ id }) => id }), 'up from'],
    ['normalize', (n) => ({ inputs: [`order ${n}`], normalize: [/\d+/] }), 'up from'],
    ['its position, if it is opaque', (n) => ({ inputs: [new Request(`http://shop.invalid/${n}`)] }), 'up from'],
    ['its value', (n) => ({ inputs: [new Map([['n', BigInt(n)]])] }), 'lacks 1 new input'],
  ])('an input is known by %s', async (_how, optionsFor, expected) => {
    const { chat } = await fakeModels()
    const options = await snapshotOf(() => chat('m', 'Be brief.'), optionsFor(1))
    vi.stubEnv('CI', 'true')
    expect(await verdict(options, () => chat('m', RULES), optionsFor(2))).toContain(expected)
  })

  test('inputId must tell the inputs apart', async () => {
    expect(await failure(measure(() => {}, { inputId: () => 'a' }))).toContain('"a" for two different inputs')
    expect(await failure(measure(() => {}, { inputId: () => undefined }))).toContain('must return a non-empty string')
  })

  test('on a live server are pooled, unless each has three runs', async () => {
    const { chat } = await mockModels()
    const app = (sizes) => (user) => chat('m', '', { user: `${user} ${words(sizes[INPUTS.indexOf(user)])}` })
    const [usual, oneLonger] = [app([100, 100, 900]), app([800, 100, 900])]
    const once = await snapshotOf(usual)
    expect(await verdict(once, oneLonger, { runs: 9 })).toBe('passed')
    expect(await verdict(once, app([1500, 1500, 900]))).toContain('(3 of 3 inputs)')
    expect(await verdict(await snapshotOf(usual, { runs: 9 }), oneLonger, { runs: 9 })).toContain('(input 1)')
  })
})

describe('the file', () => {
  test('of format 2 keeps its verdicts', async () => {
    const models = await fakeModels()
    const options = { file: scratchFile(read(data('call-snapshot-2.json'))), name: 'bot' }
    vi.stubEnv('CI', 'true')
    expect(await verdict(options, shopBot(models))).toBe('passed')
    expect(await verdict(options, shopBot(models, { service_tier: 'priority' }))).toContain('service_tier')
  })

  test('is judged from a saved result as from a fresh one', async () => {
    const models = await fakeModels()
    const options = await snapshotOf(shopBot(models))
    const saved = async (more) =>
      parseSubject(JSON.parse(JSON.stringify(await measure(shopBot(models, more)))), 'saved')
    await expect(await saved({})).toMatchCallSnapshot(options)
    expect(await failure(expect(await saved({ n: 2 })).toMatchCallSnapshot(options))).toContain('n unset → 2')
  })

  test('of format 1 keeps each entry until its own test is updated', async () => {
    const models = await fakeModels()
    const file = scratchFile(read(data('call-snapshot-1.json')))
    const [old] = readJson(file).snapshots
    await snapshotOf(shopBot(models), {}, { file, name: 'zebra' })
    expect(readJson(file)).toMatchObject({ formatVersion: 2, snapshots: [old, { name: 'zebra' }] })
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    await snapshotOf(shopBot(models), {}, { file, name: old.name })
    expect(readJson(file).snapshots[0]).toEqual({ ...readJson(file).snapshots[1], name: old.name })
  })

  test.each([
    ['', '\n'],
    ['||||||| base\n  "gone"\n', '\r\n'],
  ])('with conflict markers is mended by -u, with the entries of both sides: %j', async (base, newline) => {
    const { chat } = await fakeModels()
    const side = async (name, system) => {
      const { file } = await snapshotOf(() => chat('m', system))
      await snapshotOf(() => chat('m', system), {}, { file, name })
      return read(file).split('\n')
    }
    const [ours, theirs] = [await side('ours', 'Be brief.'), await side('theirs', 'Be very brief, please.')]
    const merged = ours.map((line, i) =>
      line === theirs[i] ? line : `<<<<<<< HEAD\n${line}\n${base}=======\n${theirs[i]}\n>>>>>>> main`,
    )
    const options = { file: write(unusedPath(), merged.join('\n').replaceAll('\n', newline)), name: 'bot' }
    expect(await verdict(options, () => chat('m', RULES))).toContain(
      'has merge-conflict markers. Run its tests with -u',
    )
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    await snapshotOf(() => chat('m', RULES), {}, options)
    const [bot, ...others] = readJson(options.file).snapshots
    expect(others).toEqual([ours, theirs].map((lines) => JSON.parse(lines.join('')).snapshots[1]))
    expect(bot.steps[0].systemTokens).toBeGreaterThan(200)
  })
})
