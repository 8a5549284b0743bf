import { END, START, StateGraph } from '@langchain/langgraph'
import { ChatOpenAI } from '@langchain/openai'
import { z } from 'zod'
import { POLICY } from '../shop.ts'

const small = new ChatOpenAI({ model: 'gpt-4.1-mini' })
const large = new ChatOpenAI({ model: 'gpt-4.1' })
const turns = (system: string, user: string) => [
  { role: 'system', content: system },
  { role: 'user', content: user },
]

const Topic = z.object({ topic: z.enum(['orders', 'returns', 'other']) })
const State = z.object({ question: z.string(), topic: z.string(), language: z.string(), reply: z.string() })

export const graph = new StateGraph(State)
  .addNode('classify', ({ question }) => small.withStructuredOutput(Topic).invoke(turns('Name the topic.', question)))
  .addNode('detect', async ({ question }) => ({
    language: (await small.invoke(turns('Say which language this is written in.', question))).text,
  }))
  .addNode('answer', async ({ question, topic, language }) => ({
    reply: (await large.invoke(turns(POLICY, `${question}\nTopic: ${topic}\nReply in ${language}.`))).text,
  }))
  .addEdge(START, 'classify')
  .addEdge(START, 'detect')
  .addEdge(['classify', 'detect'], 'answer')
  .addEdge('answer', END)
  .compile()
