// What the official clients need from the fake, beyond an answer's text.

import Anthropic from '@anthropic-ai/sdk'
import { Ollama } from 'ollama'
import OpenAI from 'openai'
import { describe, expect, test } from 'vitest'
import { observe } from '../../src/index.ts'
import { codesOf } from '../support/results.ts'
import { closedPort, fake } from '../support/servers.ts'

const openAi = (url) => new OpenAI({ baseURL: `${url}/v1`, apiKey: 'k', maxRetries: 0 })
const post = (url, body) => fetch(url, { method: 'POST', body: JSON.stringify(body) }).then((answer) => answer.json())
const messages = [{ role: 'user', content: 'How long is this question?' }]

test("/api/show has the model_info that Python's client requires", async () => {
  expect(await new Ollama({ host: await fake() }).show({ model: 'm' })).toHaveProperty('model_info', {})
})

test('Responses events are numbered, and their token details are numbers', async () => {
  const url = await fake({ replies: [{ text: '}\n\n{}' }] })
  const events = []
  for await (const event of await openAi(url).responses.create({ model: 'm', input: 'Hi', stream: true }))
    events.push(event)
  expect(events.map((event) => event.sequence_number)).toEqual([...events.keys()])
  expect(events.at(-1).response).toMatchObject({
    output: [{ content: [{ text: '}\n\n{}' }] }],
    usage: { input_tokens_details: { cached_tokens: 0 }, output_tokens_details: { reasoning_tokens: 0 } },
  })
})

test('a stored prompt needs no model', async () => {
  const url = await fake({ replies: [{ text: 'Hello' }] })
  expect((await openAi(url).responses.create({ prompt: { id: 'pmpt_1' } })).output_text).toBe('Hello')
})

test('a request for several answers gets them, and they are all counted', async () => {
  const url = await fake({ replies: [{ text: 'Hi there' }] })
  const { chat, completions } = openAi(url)
  const asked = { model: 'm', n: 3 }
  const texts = []
  const ask = async () => {
    const whole = await chat.completions.create({ ...asked, messages })
    const stream = chat.completions.stream({ ...asked, messages, stream_options: { include_usage: true } })
    for (const { choices } of [whole, await stream.finalChatCompletion()])
      texts.push(choices.map(({ message }) => message.content))
    texts.push((await completions.create({ ...asked, prompt: 'Hi' })).choices.map(({ text }) => text))
    const request = { contents: [{ parts: [{ text: 'Hi' }] }], generationConfig: { candidateCount: 3 } }
    const { candidates } = await post(`${url}/v1beta/models/m:generateContent`, request)
    texts.push(candidates.map(({ content }) => content.parts[0].text))
  }
  const { samples } = await observe(ask, { runs: 1, warmup: 0 })
  expect(texts).toEqual(Array(4).fill(Array(3).fill('Hi there')))
  expect(samples).toMatchObject(Array(4).fill({ outputTokens: 6 }))
})

describe.each([
  ['on its port', async () => [await fake(), {}]],
  ['in the tap', async () => [await closedPort(), { fake: true }]],
])('the fake %s', (_where, begin) => {
  test('counts the tokens that it then charges, and a count is no model call', async () => {
    const [url, options] = await begin()
    const anthropic = new Anthropic({ baseURL: url, apiKey: 'k', maxRetries: 0 })
    const contents = [{ role: 'user', parts: [{ text: messages[0].content }] }]
    const counts = []
    const ask = async () => {
      counts.push((await anthropic.messages.countTokens({ model: 'm', messages })).input_tokens)
      counts.push((await openAi(url).responses.inputTokens.count({ model: 'm', input: messages })).input_tokens)
      counts.push((await post(`${url}/v1beta/models/m:countTokens`, { contents })).totalTokens)
      await anthropic.messages.create({ model: 'm', messages, max_tokens: 20 })
    }
    const result = await observe(ask, { runs: 1, warmup: 0, ...options })
    expect(counts).toEqual(Array(3).fill(result.samples[0].promptTokens))
    expect(result.runs).toMatchObject([{ calls: 1 }])
    expect(codesOf(result)).not.toContain('unseen-calls')
  })
})
