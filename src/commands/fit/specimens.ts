/** Samples of the non-prose text that prompts contain. Each kind has a different number of bytes per token. */
export const SPECIMENS = [
  `## Refund policy
- Verify the customer's identity (e-mail address and postcode) before disclosing any account details.
- Chargebacks, duplicate invoices and suspected fraud must be escalated to Tier 2 immediately.
- Never promise reimbursement for perishable, personalised or discontinued merchandise.

Respond concisely and professionally. Cite the relevant knowledge-base article, if one exists.`,

  `| plan   | seats | \`limit\` | support                          |
| ------ | ----- | ------- | -------------------------------- |
| \`free\` | 3     | 10%     | [The forum](forum.md#questions)  |
| \`team\` | 25    | 80%     | By e-mail (\`help\`), **weekdays** |`,

  `The scheduler partitions incoming transactions across replicas, and retries idempotent operations with exponential backoff.
Latency deteriorates noticeably whenever compaction coincides with a checkpoint, although throughput remains acceptable.
Maria Okafor, who maintains the Lisbon cluster, recommends provisioning additional storage before the migration in September.`,

  `export async function loadInvoices(customerId: string, { limit = 20 }: PageOptions) {
  const response = await httpClient.get(\`/customers/\${customerId}/invoices\`, { params: { limit } })
  if (!response.ok) throw new NotFoundError(customerId)
  return response.items.filter((invoice) => invoice.dueAt < Date.now())
}`,

  JSON.stringify([
    { id: 1042, sku: 'KB-7731', price: 19.5, tags: ['new', 'wireless'], shipped_at: '2024-03-18' },
    { id: 1079, sku: 'MN-2209', price: 249, tags: ['refurbished'], shipped_at: null },
  ]),

  `ご注文の商品は明日発送されます。请在设置页面更改您的密码。
Ваш заказ будет доставлен в пятницу. Votre réservation a été annulée.`,
]
