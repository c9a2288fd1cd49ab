schema_version: 2
name: savings_growth
version: 1.0.0
title: Savings growth
description: |
  Projects what savings or an investment will be worth with compound interest and regular monthly deposits.
  Use it to plan for retirement or a savings goal. Not for stock prices or investment advice.
examples:
  - what will 10,000 grow to in 15 years at 5%?
  - if I save 200 a month, how much will I have when I retire?
  - 每月定投一千，按复利算十年后有多少钱
distinct_from: {loan_payment: "That is for money you borrow; this is for money you put away."}
entry: {type: local, module: savings_growth, function: run}
parameters:
  type: object
  properties:
    initial: {type: number, minimum: 0, default: 0, description: The opening balance}
    monthly_deposit: {type: number, minimum: 0, default: 0, description: Paid in at the end of each month}
    annual_rate: {type: number, minimum: 0, maximum: 100, description: "Percent a year, compounded monthly"}
    years: {type: integer, minimum: 1, maximum: 100, description: How long the money is left to grow}
  required: [annual_rate, years]
tags: [finance]
maintainer: team-finance
idempotent: true
read_only: true
