schema_version: 2
name: china_income_tax
version: 1.0.0
title: 个税计算
description: |
  根据月薪、五险一金和专项附加扣除，计算中国大陆居民全年工资的个人所得税和税后到手收入。
  不适用于增值税或企业所得税。
examples:
  - 月薪两万要交多少个税
  - 扣完社保和税，一年到手多少
  - how much income tax is due on a salary in China?
entry: {type: local, module: china_income_tax, function: run}
parameters:
  type: object
  properties:
    monthly_salary: {type: number, minimum: 0, description: 税前月薪（元）}
    social_insurance: {type: number, minimum: 0, default: 0, description: 每月个人缴纳的五险一金（元）}
    special_deductions: {type: number, minimum: 0, default: 0, description: 每月专项附加扣除（元）}
  required: [monthly_salary]
tags: [finance]
maintainer: team-finance
idempotent: true
read_only: true
