import { join } from 'node:path'
import { describe, expect, inject, test } from 'vitest'
import { read, readJson } from '../support/files.ts'
import { cli, project, RUNNERS } from '../support/process.ts'

const { ollama: url, ollamaLog } = inject('live')

describe.each(RUNNERS)('in $name', ({ run, ending, load, config }) => {
  test('each official client, made at module level, is measured', async () => {
    const folder = project({
      ...config({ json: 'report.json' }),
      [`a.${ending}`]: `${load('observe', 'inference-budget')}
        ${load('Ollama', 'ollama')}
        ${load('OpenAI', 'openai')}
        ${load('Anthropic', '@anthropic-ai/sdk')}
        ${load('streamText', 'ai')}
        ${load('createOpenAICompatible', '@ai-sdk/openai-compatible')}
        ${load('ChatOpenAI', '@langchain/openai')}
        const ask = { model: 'tiny', messages: [{ role: 'user', content: 'hello' }], stream: true }
        const ollama = new Ollama({ host: '${url}' })
        const openai = new OpenAI({ baseURL: '${url}/v1', apiKey: 'unused' })
        const anthropic = new Anthropic({ baseURL: '${url}', apiKey: 'unused' })
        const vercel = createOpenAICompatible({ name: 'local', baseURL: '${url}/v1', includeUsage: true })
        const chain = new ChatOpenAI({ model: 'tiny', maxTokens: 16, temperature: 0, apiKey: 'unused', configuration: { baseURL: '${url}/v1' } })
        const apps = {
          langchain: () => chain.stream('hello'),
          ollama: () => ollama.chat({ ...ask, options: { num_predict: 16, temperature: 0 } }),
          openai: () => openai.chat.completions.create({ ...ask, max_tokens: 16, temperature: 0, stream_options: { include_usage: true } }),
          anthropic: () => anthropic.messages.create({ ...ask, max_tokens: 16, temperature: 0 }),
          ai: () => streamText({ model: vercel('tiny'), prompt: 'hello', maxOutputTokens: 16, temperature: 0 }).textStream,
        }
        for (const [name, app] of Object.entries(apps)) test.concurrent(name, async () => {
          const result = await observe(async () => { for await (const part of await app()); })
          expect(result).toHaveP95LatencyBelow('2min')
          // A busy reader may find one answer in a burst, with no rate.
          expect(result.stats.tokPerSec.max).toBeGreaterThan(0)
        })`,
    })
    const { code, output } = await run(folder)
    expect(code, output).toBe(0)
    const seen = readJson(join(folder, 'report.json')).entries.map(({ test, subject: { conditions, stats } }) =>
      [
        test,
        conditions.provider,
        conditions.source,
        conditions.digest.length,
        stats.ttftMs.n,
        stats.outputTokens.median,
      ].join(),
    )
    expect(seen.sort()).toEqual([
      'ai,openai,live,64,5,16',
      'anthropic,anthropic,live,64,5,16',
      'langchain,openai,live,64,5,16',
      'ollama,ollama,live,64,5,16',
      'openai,openai,live,64,5,16',
    ])
  })

  test("with three files in parallel, the server's log shows no overlap", async () => {
    // Each file calls a route of its own, and the log has a line for each call as it ends.
    const file = (provider) => `${load('benchmark', 'inference-budget')}
      test('speed', async () => expect(await benchmark({ provider: '${provider}', url: '${url}', model: 'tiny', prompt: 'hello', maxTokens: 32, runs: 8 })).toHaveP95LatencyBelow('2min'))`
    const folder = project({
      ...config(),
      ...Object.fromEntries(
        ['ollama', 'openai', 'anthropic'].map((provider) => [`${provider}.${ending}`, file(provider)]),
      ),
    })
    const before = read(ollamaLog).length
    const { code, output } = await run(folder, ['--maxWorkers=3'])
    expect(code, output).toBe(0)
    const calls = read(ollamaLog)
      .slice(before)
      .match(/"\/(api\/generate|v1\/chat\/completions|v1\/messages)"/g)
    // One more than the runs and warm-ups asks Ollama how its template opens.
    expect([calls.length, calls.filter((route, i) => route !== calls[i - 1]).length]).toEqual([28, 3])
  })
})

test.each([
  [['run'], 'A test to paste'],
  [['compare', '--head', 'seed=1', '--max-pairs', '10', '--tolerance', '50%'], 'after 10 pairs'],
  [['sweep', '--vary', 'contextLength=1024,2048'], '2k context'],
  [['calibrate', '--max-pairs', '10'], 'smallest slowdown'],
])('the command %j measures real Ollama', async (args, expected) => {
  const { code, output } = await cli([...args, '--url', url, '--model', 'tiny', '--max-tokens', '16'])
  expect(code, output).toBe(0)
  expect(output.replace(/\s+/g, ' ')).toContain(expected)
})
