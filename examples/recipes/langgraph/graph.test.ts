import { observe } from 'inference-budget'
import { expect, test } from 'vitest'
import { QUESTIONS } from '../shop.ts'
import { graph } from './graph.ts'

test('the graph costs no more than it did', async () => {
  const result = await observe((question) => graph.invoke({ question }), {
    inputs: QUESTIONS,
    fake: true,
    // Names the calls after their nodes. The first test that matches a request's body wins.
    steps: { answer: (body) => body.model === 'gpt-4.1', classify: (body) => body.response_format, detect: () => true },
  })
  await expect(result).toMatchCallSnapshot()
})
